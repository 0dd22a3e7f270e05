//! Real servers on loopback, for tests and experiments to start, kill and restart.

use std::{
    io::{self, Write},
    net::{SocketAddr, TcpListener, TcpStream, UdpSocket},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    time::{Duration, Instant},
};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

const WAIT_LIMIT: Duration = Duration::from_secs(60);

/// A loopback address whose TCP and UDP ports were both free a moment ago. They are below the range that
/// the system hands out, so that nothing takes them while a server restarts.
pub fn free_address() -> io::Result<SocketAddr> {
    let candidates = (0..100).map(|_| SocketAddr::from(([127, 0, 0, 1], fastrand::u16(10_000..32_000))));
    let mut free = candidates.filter(|at| TcpListener::bind(at).is_ok() && UdpSocket::bind(at).is_ok());
    free.next().ok_or_else(|| io::Error::other("no loopback port is free"))
}

/// Polls until `check` gives a value.
pub fn wait_for<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> io::Result<T> {
    let deadline = Instant::now() + WAIT_LIMIT;
    while Instant::now() < deadline {
        if let Some(value) = check() {
            return Ok(value);
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Err(io::Error::new(io::ErrorKind::TimedOut, format!("gave up waiting for {what}")))
}

/// Gives `None`, and prints that the test is skipped, if something that the test needs is not installed.
///
/// # Panics
///
/// On any other error, and on that one too when `CI` is `true`.
pub fn or_skip<T>(result: io::Result<T>) -> Option<T> {
    match result {
        Ok(value) => Some(value),
        Err(error)
            if error.kind() == io::ErrorKind::NotFound && std::env::var("CI").as_deref() != Ok("true") =>
        {
            // The test harness would swallow `eprintln!`.
            _ = writeln!(
                io::stderr(),
                "SKIPPED {}: {error}",
                std::thread::current().name().unwrap_or("a test")
            );
            None
        }
        Err(error) => panic!("{error}"),
    }
}

pub fn installed(program: &str) -> io::Result<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    // Debian puts nats-server where only root's PATH looks.
    let mut candidates =
        std::env::split_paths(&path).chain(["/usr/sbin".into()]).map(|dir| dir.join(program));
    let missing = || io::Error::new(io::ErrorKind::NotFound, format!("{program} is not installed"));
    candidates.find(|candidate| candidate.is_file()).ok_or_else(missing)
}

/// Finds a program that `scripts/install-tools.sh` has installed, or else the machine's own.
pub fn tool(program: &str) -> io::Result<PathBuf> {
    let package = PathBuf::from(std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default());
    let folders =
        package.ancestors().flat_map(|root| [".tools/python/bin", ".tools/bin"].map(|bin| root.join(bin)));
    folders
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
        .map_or_else(|| installed(program), Ok)
}

/// Writes `ca.crt`, and a `tls.crt` and `tls.key` that it has signed for loopback, for either end of a connection.
pub fn write_certificates(folder: &Path) -> io::Result<()> {
    let make = || {
        let mut authority = CertificateParams::default();
        let key = KeyPair::generate()?;
        authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        authority.distinguished_name.push(DnType::CommonName, "test authority");
        let issuer = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;
        let own = CertificateParams::new(["127.0.0.1".to_owned()])?.signed_by(&key, &issuer)?;
        Ok::<_, rcgen::Error>([
            ("ca.crt", issuer.pem()),
            ("tls.crt", own.pem()),
            ("tls.key", key.serialize_pem()),
        ])
    };
    make()
        .map_err(io::Error::other)?
        .iter()
        .try_for_each(|(name, pem)| std::fs::write(folder.join(name), pem))
}

/// A process that listens on a TCP address. It is killed when this is dropped.
#[derive(Debug)]
pub struct Server {
    pub address: SocketAddr,
    command: Command,
    child: Child,
    log: tempfile::NamedTempFile,
}

impl Server {
    pub fn start(program: &Path, arguments: &[&str], address: SocketAddr) -> io::Result<Self> {
        let mut server = Self::spawn(program, arguments, address)?;
        server.wait_for_port().map(|()| server)
    }

    /// Starts a process and does not wait for its port, which suits one that opens none.
    pub fn spawn(program: &Path, arguments: &[&str], address: SocketAddr) -> io::Result<Self> {
        let mut command = Command::new(program);
        let log = tempfile::NamedTempFile::new()?;
        let output = || std::fs::File::options().append(true).open(log.path());
        command.args(arguments).stdin(Stdio::null()).stdout(output()?).stderr(output()?);
        Ok(Self { address, child: command.spawn()?, command, log })
    }

    pub fn nats(arguments: &[&str]) -> io::Result<Self> {
        let address = free_address()?;
        let port = address.port().to_string();
        Self::start(
            &installed("nats-server")?,
            &[&["-a", "127.0.0.1", "-p", &port], arguments].concat(),
            address,
        )
    }

    /// Starts three NATS servers that form a cluster.
    pub fn nats_cluster() -> io::Result<Vec<Self>> {
        let routes =
            [free_address()?, free_address()?, free_address()?].map(|address| format!("nats://{address}"));
        routes
            .iter()
            .map(|own| Self::nats(&["--cluster_name=test", "--cluster", own, "--routes", &routes.join(",")]))
            .collect()
    }

    pub fn redis() -> io::Result<Self> {
        Self::redis_with("--port", &[])
    }

    /// Starts Redis with more arguments. `port` is the flag that takes its port: `--port` or `--tls-port`.
    pub fn redis_with(port: &str, arguments: &[&str]) -> io::Result<Self> {
        let address = free_address()?;
        let own = ["--bind", "127.0.0.1", port, &address.port().to_string(), "--save", ""];
        Self::start(&installed("redis-server")?, &[&own, arguments].concat(), address)
    }

    pub fn url(&self, scheme: &str) -> String {
        format!("{scheme}://{}", self.address)
    }

    /// What the process has written to stdout and stderr.
    pub fn log(&self) -> String {
        std::fs::read_to_string(self.log.path()).unwrap_or_default()
    }

    fn wait_for_port(&mut self) -> io::Result<()> {
        let name = self.command.get_program().display().to_string();
        let exit = wait_for(&name, || match self.child.try_wait() {
            Ok(None) => TcpStream::connect(self.address).ok().map(|_| Ok(None)),
            ended => Some(ended),
        })??;
        exit.map_or(Ok(()), |exit| {
            Err(io::Error::other(format!("{name} ended with {exit}:\n{}", self.log())))
        })
    }

    /// Sends SIGKILL, and waits for the process to end.
    pub fn kill(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }

    /// Kills the process if it is running, and starts it again with the same arguments.
    pub fn restart(&mut self) -> io::Result<()> {
        self.kill();
        self.child = self.command.spawn()?;
        self.wait_for_port()
    }

    /// Sends SIGTERM.
    pub fn terminate(&self) -> io::Result<()> {
        self.signal("TERM")
    }

    /// Stops the process, with its sockets open, until it is thawed or killed.
    pub fn freeze(&self) -> io::Result<()> {
        self.signal("STOP")
    }

    pub fn thaw(&self) -> io::Result<()> {
        self.signal("CONT")
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    fn signal(&self, name: &str) -> io::Result<()> {
        #[cfg(unix)]
        {
            use rustix::process::{Pid, Signal, kill_process};
            let signal = match name {
                "STOP" => Signal::STOP,
                "CONT" => Signal::CONT,
                _ => Signal::TERM,
            };
            Ok(kill_process(Pid::from_child(&self.child), signal)?)
        }
        #[cfg(not(unix))]
        Err(io::ErrorKind::Unsupported.into())
    }

    /// The exit status, or `None` while the process is running.
    pub fn exit(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Copies a folder and all that is in it to `to`, in place of whatever is there.
pub fn replace_folder(from: &Path, to: &Path) -> io::Result<()> {
    _ = std::fs::remove_dir_all(to);
    let status = Command::new("cp").arg("-R").args([from, to]).status()?;
    status.success().then_some(()).ok_or_else(|| io::Error::other(format!("cp ended with {status}")))
}

/// A text file under `FOGLINE_TEST_DATA`, unless that is missing.
pub fn test_data(name: &str) -> Option<String> {
    let data = std::env::var_os("FOGLINE_TEST_DATA").unwrap_or("FOGLINE_TEST_DATA is not set".into());
    let path = Path::new(&data).join(name);
    let bytes =
        std::fs::read(&path).map_err(|error| std::io::Error::new(error.kind(), path.display().to_string()));
    or_skip(bytes).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
}

/// The path of something that release 0.1 sent or stored.
pub fn release_0_1_file(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("data/release-0.1").join(name)
}

/// Runs a program in `folder`, with arguments that `line` has between spaces. Returns stdout on success, and otherwise
/// stderr.
pub fn run(program: &Path, folder: &Path, line: &str) -> Result<String, String> {
    let output = Command::new(program).args(line.split(' ')).current_dir(folder).output();
    let output = output.map_err(|error| error.to_string())?;
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}
