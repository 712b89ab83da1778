//! Both ends of HTTP/1.1 on kept connections, with next to no cost of their own: they share the
//! processors with what is measured.

use anyhow::{Context, Result, ensure};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::time::Duration;

/// With any header lines for each request.
pub struct Connection(BufReader<TcpStream>, String);

impl Connection {
    pub fn open(address: &str) -> Result<Self> {
        Self::over(TcpStream::connect(address)?)
    }

    pub fn with_token(self, token: &str) -> Self {
        Self(self.0, format!("\r\nauthorization: Bearer {token}"))
    }

    fn over(stream: TcpStream) -> Result<Self> {
        stream.set_nodelay(true)?;
        Ok(Self(BufReader::new(stream), String::new()))
    }

    /// Returns the body of a reply of 2xx.
    pub fn ask(&mut self, method: &str, path: &str, body: &str) -> Result<String> {
        self.send(&format!("{method} {path} HTTP/1.1\r\nhost: localhost{}", self.1), body)?;
        let (status, body) = self.receive()?;
        ensure!(status.starts_with("HTTP/1.1 2"), "{path} answered {status} {body}");
        Ok(body)
    }

    fn send(&mut self, head: &str, body: &str) -> Result<()> {
        let length = body.len();
        let message = format!(
            "{head}\r\ncontent-type: application/json\r\ncontent-length: {length}\r\n\r\n{body}"
        );
        Ok(self.0.get_mut().write_all(message.as_bytes())?)
    }

    /// The first line, and the body.
    fn receive(&mut self) -> Result<(String, String)> {
        let mut lines =
            self.0.by_ref().lines().map_while(Result::ok).take_while(|it| !it.is_empty());
        let first = lines.next().context("the connection was closed")?;
        let length =
            lines.filter_map(|it| it.strip_prefix("content-length: ")?.parse().ok()).last();
        let mut body = String::new();
        self.0.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body)?;
        Ok((first, body))
    }
}

/// Starts an API in which every order is shipped, and returns its host and port.
pub fn start_orders() -> Result<String> {
    start_slow_orders(Duration::ZERO)
}

/// It takes `delay` over each answer.
pub fn start_slow_orders(delay: Duration) -> Result<String> {
    let listener = TcpListener::bind("127.0.0.1:0")?;
    let address = listener.local_addr()?.to_string();
    let answer = move |stream| -> Result<()> {
        let mut connection = Connection::over(stream)?;
        loop {
            let (request, _) = connection.receive()?;
            let id = request.split([' ', '/']).nth(3).unwrap_or_default();
            let order = format!(r#"{{"id": {id}, "status": "shipped", "customer": {{"id": 7}}}}"#);
            std::thread::sleep(delay);
            connection.send("HTTP/1.1 200 OK", &order)?;
        }
    };
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|it| drop(std::thread::spawn(move || answer(it))));
    });
    Ok(address)
}
