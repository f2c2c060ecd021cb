//! Ballista's executor, which asks the scheduler for tasks.

use std::path::Path;
use std::sync::Arc;

use ballista_core::BALLISTA_PROTOCOL_VERSION;
use ballista_core::serde::protobuf::executor_resource::Resource;
use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ballista_core::serde::protobuf::{
    ExecutorRegistration, ExecutorResource, ExecutorSpecification,
};
use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_core::utils::default_config_producer;
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::health::ExecutorHealth;
use datafusion::common::{Result, exec_datafusion_err};
use datafusion::execution::runtime_env::RuntimeEnv;
use tokio::sync::mpsc;
use tonic::transport::Endpoint;

use super::PATIENCE;
use crate::cluster::codec::{Codec, Delivery};
use crate::cluster::protocol::{Address, MESSAGE_BYTES};
use crate::pool::{self, Pending};

/// A task has its own threads, so Ballista is to give only one at a time.
const SLOTS: u32 = 1;

/// Polls until the result is dropped, whether or not the scheduler is there.
pub fn start(
    scheduler: &Address,
    id: &str,
    folder: &Path,
    inbox: mpsc::Sender<Delivery>,
) -> Result<Pending<()>> {
    let endpoint =
        Endpoint::from_shared(scheduler.http()).map_err(|it| exec_datafusion_err!("{it}"))?;
    let channel = endpoint.connect_timeout(PATIENCE).timeout(PATIENCE).connect_lazy();
    let resources = vec![ExecutorResource { resource: Some(Resource::Vcores(SLOTS)) }];
    let registration = ExecutorRegistration {
        id: id.to_owned(),
        // It has no port. Ballista still tries one when it gives an executor up, and must fail at once.
        host: Some("127.0.0.1".to_owned()),
        specification: Some(ExecutorSpecification { resources }),
        os_info: Some(Default::default()),
        ballista_protocol_version: BALLISTA_PROTOCOL_VERSION,
        ..Default::default()
    };
    let executor = Executor::new_basic(
        registration,
        &folder.to_string_lossy(),
        Arc::new(|_| Ok(Arc::new(RuntimeEnv::default()))),
        Arc::new(default_config_producer),
        SLOTS as usize,
    );
    let logical = Arc::new(BallistaLogicalExtensionCodec::default());
    let codec: BallistaCodec = BallistaCodec::new(logical, Arc::new(Codec::delivering_to(inbox)));
    let client = SchedulerGrpcClient::new(channel).max_decoding_message_size(MESSAGE_BYTES);
    let polling = poll_loop(client, Arc::new(executor), codec, None, None, ExecutorHealth::new());
    Ok(pool::spawn(async { polling.await.map_err(|it| exec_datafusion_err!("{it}")) }))
}
