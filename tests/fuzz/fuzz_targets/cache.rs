//! A cache folder in any state. The first bytes say what is done to an entry, with the rest.
#![no_main]

use zeolite_jobs::{Cache, Key};

const CAPACITY: u64 = 64 << 10;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [how, at, tally, payload @ ..] = input else { return };
    let folder = tempfile::tempdir().unwrap();
    let (cache, key) = (Cache::new(folder.path().join("cache"), CAPACITY), Key::of(how));
    cache.put(key, payload);
    let path = cache.folder().join(format!("{key}.zeolite"));
    let Ok(mut entry) = std::fs::read(&path) else {
        return assert!(payload.len() as u64 > CAPACITY / 2);
    };
    let at = usize::from(*at) % entry.len();
    match how % 4 {
        0 => entry = payload.into(),
        1 => entry.truncate(at),
        2 => entry[at] ^= how,
        _ => entry.extend(payload),
    }
    std::fs::write(&path, entry).unwrap();
    std::fs::write(cache.folder().join("zeolite.tally"), vec![0; usize::from(*tally)]).unwrap();
    assert!(cache.get(key).is_none_or(|found| found == payload));
    cache.put(key, payload);
    assert_eq!(cache.get(key).unwrap(), payload);
    assert!(cache.usage().unwrap().bytes <= CAPACITY);
});
