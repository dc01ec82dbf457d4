//! The jars of one Apache Kafka release, with this crate's Java programs compiled against them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

use super::workspace::{CACHE, lock_file, recreate};

const JAVA: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/java");

#[derive(Clone)]
pub struct Release {
    version: String,
    home: PathBuf,
}

impl Release {
    pub const LATEST: &str = "4.4.0";
    /// The last of the 3.x line.
    pub const PREVIOUS: &str = "3.9.1";

    /// Fetches the release through Maven unless it is cached.
    pub fn get(version: &str) -> Self {
        Self::fetch("kafka", version, &format!("{JAVA}/pom.xml"))
    }

    /// The jars of a Spring Boot application in place of a broker's, and `weir.SpringClient`.
    pub fn spring_client() -> Self {
        Self::fetch("spring", "4.2.0", &format!("{JAVA}/spring/pom.xml")).compile("spring")
    }

    /// Also compiles `java/src`, with every lint an error, unless that is up to date.
    pub fn with_scenarios(self) -> Self {
        self.compile("src")
    }

    fn fetch(name: &str, version: &str, pom: &str) -> Self {
        let home = Path::new(CACHE).join(format!("{name}-{version}"));
        let release = Self { version: version.to_owned(), home };
        release.refresh("libs", &[pom.into()], |libs| {
            run(Command::new("mvn")
                .args(["--batch-mode", "--quiet", "--file", pom])
                .args(["dependency:copy-dependencies", &format!("-D{name}.version={version}")])
                .arg(format!("-DoutputDirectory={}", libs.display())));
        });
        release
    }

    fn compile(self, folder: &str) -> Self {
        let sources = fs::read_dir(format!("{JAVA}/{folder}/weir")).expect("list the Java sources");
        let sources: Vec<PathBuf> = sources.flatten().map(|entry| entry.path()).collect();
        self.refresh("classes", &sources, |classes| {
            // The `path` lint is about Kafka's jars, whose manifests name files that are not shipped.
            run(Command::new("javac")
                .args(["-Xlint:all,-path", "-Werror", "-proc:none", "-cp", &self.classpath(), "-d"])
                .arg(classes)
                .args(&sources));
        });
        self
    }

    pub fn classpath(&self) -> String {
        format!("{}:{}", self.classes(), self.libs())
    }

    /// The part of the classpath that [`Self::with_scenarios`] fills.
    pub fn classes(&self) -> String {
        format!("{}/classes", self.home.display())
    }

    /// The part of the classpath with the jars.
    pub fn libs(&self) -> String {
        format!("{}/libs/*", self.home.display())
    }

    /// One of Kafka's own jars, such as `kafka-clients`.
    pub fn jar(&self, artifact: &str) -> PathBuf {
        self.home.join(format!("libs/{artifact}-{}.jar", self.version))
    }

    /// Makes the directory `name` anew if an input has changed since it was last made in full.
    fn refresh(&self, name: &str, inputs: &[PathBuf], make: impl FnOnce(&Path)) {
        let lock = lock_file(&format!("kafka-{}", self.version));
        lock.lock().expect("lock the cache");
        let stamp = self.home.join(format!("{name}.done"));
        if inputs.iter().any(|input| modified(input) > modified(&stamp)) {
            let directory = self.home.join(name);
            recreate(&directory);
            make(&directory);
            fs::write(stamp, name).expect("write to the cache");
        }
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|metadata| metadata.modified()).ok()
}

fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| {
        let program = command.get_program().display();
        panic!("cannot run {program} ({error}): these tests need a JDK, 17 or later, and Maven")
    });
    let (stdout, stderr) = (&output.stdout, &output.stderr);
    assert!(
        output.status.success(),
        "{command:?} failed:\n{}{}",
        String::from_utf8_lossy(stdout),
        String::from_utf8_lossy(stderr)
    );
}
