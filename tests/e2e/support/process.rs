use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// A program that listens until it is dropped.
pub struct Listening {
    pub child: Child,
    /// The rest of the first line of its output that starts as was asked.
    pub said: String,
}

impl Listening {
    pub fn start(command: &mut Command, prefix: &str) -> Self {
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
        let said = lines.find_map(|line| line.strip_prefix(prefix).map(str::to_owned)).unwrap();
        std::thread::spawn(move || lines.for_each(drop));
        Self { child, said }
    }
}

impl Drop for Listening {
    fn drop(&mut self) {
        if self.child.try_wait().unwrap().is_none() {
            terminate(&self.child);
        }
        self.child.wait().unwrap();
    }
}

pub fn terminate(child: &Child) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    assert!((0..600).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(50));
        condition()
    }));
}
