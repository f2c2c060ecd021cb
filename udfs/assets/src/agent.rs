//! What all of dj-sql's blocking HTTP clients have in common.

use std::sync::Arc;

use ureq::Agent;
use ureq::config::ConfigBuilder;
use ureq::tls::{RootCerts, TlsConfig};
use ureq::typestate::AgentScope;

/// It trusts the system's certificates, and gives an error's status as a response.
pub fn agent_config() -> ConfigBuilder<AgentScope> {
    #[allow(deprecated, reason = "ring has no post-quantum ciphers, but builds much faster")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .unversioned_rustls_crypto_provider(provider)
        .root_certs(RootCerts::PlatformVerifier);
    Agent::config_builder()
        .tls_config(tls.build())
        .user_agent(concat!("dj-sql/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
}
