//! Remembers a host's addresses for a moment. ureq looks them up on a new thread for each request,
//! even one that goes over a kept connection.

use attestor_common::lock;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Error};

/// Shorter than any usual time to live.
const MAX_AGE: Duration = Duration::from_secs(1);

pub(super) fn agent(config: Config) -> Agent {
    Agent::with_parts(config, DefaultConnector::default(), Remembering::default())
}

/// The last answer, with the scheme and authority that it is for.
#[derive(Debug, Default)]
struct Remembering(Mutex<Option<(String, Instant, ResolvedSocketAddrs)>>);

impl Resolver for Remembering {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, Error> {
        let origin = format!("{:?} {:?}", uri.scheme(), uri.authority());
        if let Some((known, since, addresses)) = &*lock(&self.0)
            && *known == origin
            && since.elapsed() < MAX_AGE
        {
            return Ok(addresses.clone());
        }
        let addresses = DefaultResolver::default().resolve(uri, config, timeout)?;
        *lock(&self.0) = Some((origin, Instant::now(), addresses.clone()));
        Ok(addresses)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ureq::unversioned::transport::time;

    #[test]
    fn an_answer_is_not_taken_for_another_origins() {
        let (resolver, config) = (Remembering::default(), Config::default());
        let timeout = NextTimeout {
            after: time::Duration::NotHappening,
            reason: ureq::Timeout::Resolve,
            per_read: None,
            per_write: None,
        };
        for (url, port) in [
            ("http://127.0.0.1/a", 80),
            ("http://127.0.0.1/b", 80),
            ("https://127.0.0.1/a", 443),
            ("https://127.0.0.1:1/a", 1),
        ] {
            assert_eq!(
                resolver.resolve(&url.parse().unwrap(), &config, timeout).unwrap()[0].port(),
                port
            );
        }
    }
}
