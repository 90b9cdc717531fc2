#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    (zoolet::testing::fuzz::SNAPSHOT.run)(input);
});
