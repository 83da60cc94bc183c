use crate::*;
use std::sync::mpsc::channel;

#[test]
fn equal_jobs_run_once_and_different_ones_keep_their_answers() {
    let folder = tempfile::tempdir().unwrap();
    let cache_dir = Some(folder.path().into());
    let queue = &Queue::new(&Settings {
        cache: true,
        cache_dir,
        compile_workers: 2.try_into().ok(),
        ..settings()
    });
    std::thread::scope(|scope| {
        for name in [b"one", b"two", b"six"].repeat(8) {
            scope.spawn(move || {
                let Output::Build(image) = queue.run(&build(name)).unwrap() else { panic!() };
                assert_eq!(image.kernels[0].signature.name.as_bytes(), name);
            });
        }
    });
    assert_eq!(queue.statistics().compiled, 3);
}

#[test]
fn the_cache_serves_without_a_worker_until_the_worker_changes() {
    let folder = tempfile::tempdir().unwrap();
    let worker = folder.path().join("worker");
    let cached = Settings {
        cache: true,
        cache_dir: Some(folder.path().into()),
        worker: Some(worker.clone()),
        ..settings()
    };
    std::os::unix::fs::symlink(settings().worker_path(), &worker).unwrap();
    assert_builds(&Queue::new(&cached));

    let warm = Queue::new(&cached);
    std::fs::remove_file(&worker).unwrap();
    assert_builds(&warm);
    assert_eq!((warm.statistics().cache_hits, warm.statistics().compiled), (1, 0));

    std::os::unix::fs::symlink("/bin/false", &worker).unwrap();
    assert_eq!(Queue::new(&cached).cached(&build(b"nop")), None);
}

#[test]
fn a_worker_stays_warm_through_errors_and_the_end_of_the_thread_that_started_it() {
    let queue = Queue::new(&settings());
    let worker = std::thread::scope(|scope| scope.spawn(|| worker_of(&queue)).join().unwrap());
    assert!(!queue.run(&Job::Inspect(vec![1, 2, 3])).unwrap_err().is_empty());
    assert_builds(&queue);
    assert_eq!(worker_of(&queue), worker);
    drop(queue);
    assert!(!is_alive(worker));
}

#[test]
fn background_jobs_finish_unasked() {
    let (queue, (sender, outcomes)) = (&*Box::leak(Box::new(Queue::new(&settings()))), channel());
    for job in [build(b"one"), Job::Inspect(Vec::new())] {
        let sender = sender.clone();
        queue.run_later(job, Box::new(move |outcome| sender.send(outcome.is_ok()).unwrap()));
    }
    assert_eq!(outcomes.iter().take(2).collect::<Vec<_>>(), [true, false]);
}

#[test]
fn tools_get_their_input_their_folder_and_a_clean_environment() {
    let (queue, input) = (Queue::new(&settings()), vec![7; 5 << 20]);
    for keep_loaded in [false, true] {
        let run = |program: &str| {
            let tool = Tool { program: program.into(), keep_loaded, ..Tool::default() };
            queue.run_tool(tool, input.clone()).unwrap().stdout
        };
        assert!(run("cat") == input);
        let text = |program| String::from_utf8(run(program)).unwrap();
        let ours = ["ZEOLITE_", "PATH=", "GLIBC_TUNABLES=glibc.malloc.", "LD_LIBRARY_PATH="];
        let ours = &ours[..3 + usize::from(keep_loaded)];
        assert!(text("env").lines().all(|line| ours.iter().any(|start| line.starts_with(start))));
        assert_eq!(PathBuf::from(text("pwd").trim_end()), std::env::current_dir().unwrap());
    }
    let finished = shell(&queue, "echo complaint >&2; exit 3").unwrap();
    assert_eq!((finished.exit_code, &*finished.stderr), (3, "complaint\n"));
}
