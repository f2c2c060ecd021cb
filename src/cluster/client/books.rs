//! Fills the client's ledgers from those of the tasks, so that the job ends as a local one does.

use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use datafusion::common::Result;
use dj_sql_formats::Content;
use futures::{StreamExt, TryStreamExt, stream};

use crate::cluster::depot::Depot;
use crate::cluster::task::{Book, Report};
use crate::cluster::tree::Tree;
use crate::exec::host;
use crate::exec::job::Job;
use crate::exec::stage::Stage;
use crate::pool::{self, BATCH_BYTES};
use crate::report::Event;

/// How many tasks' notes are being fetched at once.
const FETCHES: usize = 8;

/// `reports` are in the order of their rows.
pub async fn enter(reports: &[Report], job: &Arc<Job>, tree: &Tree, depot: &Depot) -> Result<()> {
    let mut tapes = Vec::new();
    for report in reports {
        for (counter, count) in host::counters(&job.access().host.usage).into_iter().zip(report.llm)
        {
            counter.fetch_add(count, Ordering::Relaxed);
        }
        for book in &report.books {
            let Some(stage) = tree.stage(book.node) else { continue };
            add(book, &**stage);
            if book.rejections.len() + book.notes.len() > 0 {
                tapes.push((stage.clone(), [book.rejections.clone(), book.notes.clone()]));
            }
        }
    }
    let own = depot.clone();
    let open = move |(stage, [rejections, notes]): (Arc<dyn Stage>, [_; 2])| {
        own.wait_on(move |depot| Ok((stage, depot.open(&rejections)?, depot.open(&notes)?)))
    };
    let mut opened = stream::iter(tapes).map(open).buffered(FETCHES).boxed();
    while let Some((stage, rejections, notes)) = opened.try_next().await? {
        let depot = depot.clone();
        pool::wait_on(move || copy(&*stage, rejections, notes, &depot)).await?;
    }
    Ok(())
}

fn add(book: &Book, stage: &dyn Stage) {
    let mut entries = stage.ledger().entries();
    entries.add(&book.mark);
    entries.is_drained = true;
    for device in book.devices.iter().cloned() {
        match entries.devices.iter_mut().find(|known| known.device == device.device) {
            Some(known) => known.add(device),
            None => entries.devices.push(device),
        }
    }
}

fn copy(stage: &dyn Stage, rejections: Content, notes: Content, depot: &Depot) -> Result<()> {
    let (ledger, mut notes) = (stage.ledger(), BufReader::with_capacity(BATCH_BYTES, notes));
    let (resources, keeps) = (&ledger.job.resources, ledger.job.output.get().is_some());
    for line in BufReader::new(rejections).lines() {
        let rejection = serde_json::from_str(&line.map_err(|it| depot.error(it))?);
        let rejection = rejection.map_err(|it| depot.error(it))?;
        resources.listener.tell(Event::Rejected(&rejection));
        if keeps {
            ledger.entries().spool(&[rejection], &[], &resources.storage.temp_dir)?;
        }
    }
    while let block @ [_, ..] = notes.fill_buf().map_err(|it| depot.error(it))? {
        let length = ledger.entries().notes.append(block, &resources.storage.temp_dir)?;
        notes.consume(length as usize);
    }
    Ok(())
}
