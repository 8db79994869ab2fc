#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| nodesmith::fuzz::named("terragrunt.hcl", "", bytes));
