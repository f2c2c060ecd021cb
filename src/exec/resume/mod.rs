//! Lets a job that was stopped go on from where it was.
//!
//! A plan is cut into *segments*: a source that can start at any of its batches, the stages that
//! take one batch at a time, and an end that keeps what arrives. That end is an output of text, or
//! else a [`Spool`]. A segment's [`Trail`] records how far its source, its ledgers and its end had
//! got at one and the same batch. What needs all its input first, such as a deduplicator, lies between
//! segments, and its result is spooled whole.

mod journal;
mod manifest;
mod spool;
mod trail;
mod unfit;

use std::sync::Arc;

use datafusion::common::Result;

pub use journal::{Journal, discard, was_unsampled};
pub use manifest::Manifest;
pub use spool::NAME as SPOOL;
use spool::{Filling, Spool};
use trail::Book;
pub use trail::Trail;
pub use unfit::Unfit;

use super::StageExec;
use super::job::Job;
use super::stage::{Pace, Plan, Stage, over, pace_of, stage_of};

/// Gives `plan` its spools and trails, and opens the checkpoint that they are kept in.
pub fn equip(plan: Plan, job: &Arc<Job>, manifest: Manifest) -> Result<Plan> {
    let journal = Arc::new(Journal::new(job)?);
    let mut cutter = Cutter { job, journal, books: Vec::new(), manifest };
    let plan = cutter.whole(plan)?;
    cutter.journal.open(&cutter.manifest, &job.resources.listener)?;
    job.journal.get_or_init(|| cutter.journal);
    Ok(plan)
}

#[recursive::recursive]
fn has_side_effects(plan: &Plan) -> bool {
    stage_of(plan).is_some_and(|it| it.has_side_effects())
        || plan.children().into_iter().any(has_side_effects)
}

/// A source and the stages above it.
struct Segment {
    plan: Plan,
    /// `None` if the source can only start from its beginning.
    books: Option<Vec<Book>>,
    /// Whether any operator or predicate is in it.
    has_work: bool,
}

struct Cutter<'a> {
    job: &'a Arc<Job>,
    journal: Arc<Journal>,
    /// Those of all stages so far, sources first. A stage's number is its index.
    books: Vec<Book>,
    manifest: Manifest,
}

impl Cutter<'_> {
    fn enter(&mut self, stage: &Arc<dyn Stage>) -> Book {
        let steps = stage.ledger().steps.iter().map(|step| &*step.op);
        self.manifest
            .stages
            .push(Vec::from_iter([stage.name()].into_iter().chain(steps)).join(" "));
        let book =
            Book::new(self.books.len(), stage.ledger(), stage.reading().is_some(), &self.journal);
        self.books.push_mut(book).clone()
    }

    /// `plan`, which is no part of a segment, with an end to each segment below it.
    #[recursive::recursive]
    fn whole(&mut self, plan: Plan) -> Result<Plan> {
        let own = stage_of(&plan).cloned();
        // It runs its children many times over.
        if plan.name() == "RecursiveQueryExec" || plan.children().is_empty() {
            return Ok(plan);
        }
        if let Some(export) = own.as_ref().filter(|it| it.pace() == Pace::Sink) {
            let Segment { plan: below, books, .. } =
                self.segment(plan.children()[0].clone(), false)?;
            let book = self.enter(export);
            if let Some(mut books) = books {
                books.push(book.clone());
                self.job.trail.get_or_init(|| Trail::new(&self.journal, book.number, books));
            }
            return over(plan, vec![below]);
        }
        // A stage that runs again must get the same rows, even if they were chosen at random.
        let (mut children, reruns) =
            (Vec::new(), own.as_ref().is_some_and(|it| it.has_side_effects()));
        for child in plan.children() {
            let segment = self.segment(child.clone(), reruns)?;
            let is_kept = |books: &Vec<Book>| segment.has_work || (reruns && books.len() > 1);
            children.push(match segment.books.filter(is_kept) {
                Some(books) => {
                    let unread = own.as_ref().map(|stage| stage.unread()).unwrap_or_default();
                    self.spool(segment.plan, books, Filling::AsRead { unread }).0
                }
                None => segment.plan,
            });
        }
        own.inspect(|stage| drop(self.enter(stage)));
        over(plan, children)
    }

    /// The segment whose top is `plan`, unless more of it, which `has_work` or not, is above.
    #[recursive::recursive]
    fn segment(&mut self, plan: Plan, has_work: bool) -> Result<Segment> {
        let own = stage_of(&plan).cloned();
        let works = own.as_ref().is_some_and(|it| !it.ledger().steps.is_empty());
        let mut below = match (pace_of(&plan), &own) {
            (Pace::Source, Some(scan)) => {
                return Ok(Segment { books: Some(vec![self.enter(scan)]), plan, has_work: false });
            }
            (Pace::Batches, _) => self.segment(plan.children()[0].clone(), has_work || works)?,
            (Pace::BatchesAtTheEnd, _) => {
                let Segment { plan, books, .. } = self.segment(plan.children()[0].clone(), true)?;
                let (plan, book) = self.spool(plan, books.unwrap_or_default(), Filling::First);
                Segment { plan, books: Some(vec![book]), has_work: false }
            }
            _ => {
                let (first, reruns) = (self.books.len(), has_side_effects(&plan));
                let plan = self.whole(plan)?;
                if !has_work && !works {
                    return Ok(Segment { plan, books: None, has_work: false });
                }
                let inner = if reruns { Vec::new() } else { self.books[first..].to_vec() };
                let (plan, book) = self.spool(plan, inner, Filling::Whole { reruns });
                return Ok(Segment { plan, books: Some(vec![book]), has_work: false });
            }
        };
        if own.as_ref().is_some_and(|stage| stage.is_slow()) {
            below.books.iter().flatten().take(1).for_each(Book::feed_a_slow_stage);
        }
        let book = own.map(|stage| self.enter(&stage));
        below.books.iter_mut().for_each(|books| books.extend(book.clone()));
        let plan = over(plan, vec![below.plan])?;
        Ok(Segment { plan, books: below.books, has_work: below.has_work || works })
    }

    fn spool(&mut self, below: Plan, books: Vec<Book>, filling: Filling) -> (Plan, Book) {
        let (number, schema) = (self.books.len(), below.schema());
        let columns = Vec::from_iter(schema.fields().iter().map(|field| &**field.name()));
        self.manifest.stages.push(format!("{SPOOL} {}", columns.join(" ")));
        self.manifest.spools.push((number, filling.clone()));
        let spool = Spool::new(self.job, Trail::new(&self.journal, number, books), filling);
        let book = Book::new(number, spool.ledger(), false, &self.journal);
        self.books.push(book.clone());
        (StageExec::plan(spool, Some(below), schema), book)
    }
}
