#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    zoolet::migrate::fuzz::jaas(input);
});
