#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| nodesmith::fuzz::log(bytes));
