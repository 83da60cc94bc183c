use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use tempfile::TempDir;
use zeolite_jobs::{Cache, Key};

const CAPACITY: u64 = 1 << 20;

fn fresh() -> (TempDir, Cache) {
    let home = TempDir::new().unwrap();
    let cache = Cache::new(home.path().join("a/cache"), CAPACITY);
    (home, cache)
}

fn file_of(cache: &Cache, key: Key) -> PathBuf {
    cache.folder().join(format!("{key}.zeolite"))
}

#[test]
fn entries_are_private_and_come_back() {
    let ((_home, cache), key) = (fresh(), Key::of(&1));
    assert_eq!(cache.get(key), None);
    assert!(!cache.folder().exists());
    cache.put(key, b"code");
    assert_eq!(cache.get(key).unwrap(), b"code");
    assert_eq!(cache.folder().metadata().unwrap().mode() & 0o777, 0o700);
    assert_eq!(file_of(&cache, key).metadata().unwrap().mode() & 0o777, 0o600);
}

#[test]
fn a_damaged_or_misplaced_entry_is_a_miss_and_is_replaced() {
    let ((_home, cache), key, other) = (fresh(), Key::of(&1), Key::of(&2));
    cache.put(key, b"code");
    cache.put(other, b"else");
    let good = fs::read(file_of(&cache, key)).unwrap();
    let flipped = (0..good.len()).map(|at| [&good[..at], &[!good[at]], &good[at + 1..]].concat());
    let truncated = (0..good.len()).map(|length| good[..length].to_vec());
    for bad in flipped.chain(truncated).chain([fs::read(file_of(&cache, other)).unwrap()]) {
        fs::write(file_of(&cache, key), bad).unwrap();
        assert_eq!(cache.get(key), None);
    }
    fs::remove_file(file_of(&cache, key)).unwrap();
    nix::unistd::mkfifo(&file_of(&cache, key), nix::sys::stat::Mode::S_IRWXU).unwrap();
    assert_eq!(cache.get(key), None);
    cache.put(key, b"code");
    assert_eq!(cache.get(key).unwrap(), b"code");
}

#[test]
fn what_others_can_write_to_is_not_trusted() {
    let ((_home, cache), key) = (fresh(), Key::of(&1));
    cache.put(key, b"code");
    for path in [cache.folder().into(), file_of(&cache, key)] {
        for (mode, trusted) in [(0o770, false), (0o702, false), (0o1777, false), (0o755, true)] {
            fs::set_permissions(&path, Permissions::from_mode(mode)).unwrap();
            assert_eq!(cache.get(key).is_some(), trusted, "{mode:o}");
        }
    }
    fs::set_permissions(cache.folder(), Permissions::from_mode(0o777)).unwrap();
    cache.put(Key::of(&2), b"else");
    assert_eq!(cache.usage().unwrap().entries, 1);
    assert!(cache.prepare().unwrap_err().to_string().contains("other users"));
}

#[test]
fn a_folder_that_cannot_be_made_is_only_a_miss() {
    let cache = Cache::new("/dev/null/cache".into(), CAPACITY);
    cache.put(Key::of(&1), b"code");
    assert_eq!(cache.get(Key::of(&1)), None);
}

#[test]
fn the_size_is_capped_and_the_least_recently_used_go_first() {
    let (_home, cache) = fresh();
    let age = |path: PathBuf, hours: u64| {
        let time = SystemTime::now() - Duration::from_secs(3600 * hours);
        File::open(path).unwrap().set_modified(time).unwrap();
    };
    let favourite = Key::of(&"favourite");
    cache.put(favourite, &[0; 30_000]);
    age(file_of(&cache, favourite), 1000);
    // What a writer leaves when it is killed.
    let remains = cache.folder().join(format!("{favourite}-1234.zeolite"));
    cache.put(Key::of(&"remains"), &[0; 100]);
    fs::rename(file_of(&cache, Key::of(&"remains")), &remains).unwrap();
    age(remains.clone(), 500);
    for number in 0..100 {
        assert!(cache.get(favourite).is_some());
        cache.put(Key::of(&number), &[0; 30_000]);
        age(file_of(&cache, Key::of(&number)), 200 - number);
        assert!(cache.usage().unwrap().bytes <= CAPACITY);
    }
    assert!(cache.get(Key::of(&99u64)).is_some() && cache.get(Key::of(&0u64)).is_none());
    assert!(!remains.exists());
    cache.put(Key::of(&"huge"), &[0; 2 * CAPACITY as usize]);
    assert!(cache.get(favourite).is_some() && cache.usage().unwrap().bytes <= CAPACITY);
}

#[test]
fn clearing_spares_other_files() {
    let (_home, cache) = fresh();
    cache.put(Key::of(&1), b"code");
    fs::write(cache.folder().join("notes.zeolite"), "mine").unwrap();
    cache.clear().unwrap();
    let left: Vec<_> = cache.folder().read_dir().unwrap().map(|f| f.unwrap().file_name()).collect();
    assert_eq!(left, ["notes.zeolite"]);
}

#[test]
fn readers_never_see_a_mix_of_writers_evictions_and_clearing() {
    let (_home, cache) = fresh();
    let user = |seed: usize| {
        for round in 0..300 {
            let number = (round * 7 + seed) % 40;
            let (key, payload) = (Key::of(&number), vec![number as u8; 1000 * number]);
            match cache.get(key) {
                Some(found) => assert!(found == payload),
                None => cache.put(key, &payload),
            }
            if round == 50 * seed {
                cache.clear().unwrap();
            }
        }
    };
    std::thread::scope(|scope| (0..6).for_each(|seed| drop(scope.spawn(move || user(seed)))));
    assert!(cache.usage().unwrap().entries > 0);
}
