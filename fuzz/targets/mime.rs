#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| nodesmith::fuzz::file("MIME-Version: 1.0\n", bytes));
