#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| nodesmith::fuzz::into(text));
