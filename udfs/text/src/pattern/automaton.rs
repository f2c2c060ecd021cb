//! Finds the places where a pattern can match, in linear time, with a lazy DFA.
//!
//! What a DFA cannot say is left out of the pattern, so that it matches in more places and never
//! in fewer. The backtracking machine then looks at those places alone.

use std::ops::Range;

use regex_automata::hybrid::dfa::DFA;
use regex_automata::hybrid::regex::{Cache, Regex};
use regex_automata::nfa::thompson::{self, WhichCaptures};
use regex_automata::util::pool::{Pool, PoolGuard};
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{Input, MatchKind};
use regex_syntax::hir::{Capture, Class, Dot, Hir, Look, Repetition};

use super::tree::{Anchor, Counts, Node, Test};

/// The memory that an NFA may take. Unicode classes under counted repeats need a lot.
const NFA_BYTES: usize = 16 << 20;

type NewCache = Box<dyn Fn() -> Option<Cache> + Send + Sync>;

/// A pattern as a DFA.
pub struct Automaton {
    regex: Regex,
    caches: Pool<Option<Cache>, NewCache>,
    /// Whether its matches are the pattern's own.
    pub is_exact: bool,
}

impl Automaton {
    /// `None` if it would match everywhere, or be too large.
    pub fn new(tree: &Node) -> Option<Self> {
        // Python lets an empty match touch another, and then looks for a longer one in its place.
        let mut is_exact = !tree.may_be_empty();
        let mut hir = relax(tree, &mut is_exact);
        if hir.properties().minimum_len() == Some(0) && hir.properties().look_set().is_empty() {
            return None;
        }
        // Of an inexact match only the start counts, so it may take in what must follow it.
        if let Node::Sequence(nodes) = tree
            && let Some(Node::If(Test::Ahead(ahead), branches)) = nodes.last()
            && let [Node::Sequence(yes), Node::Choice(no)] = &**branches
            && yes.is_empty()
            && no.is_empty()
        {
            hir = Hir::concat(vec![hir, relax(ahead, &mut is_exact)]);
        }
        let build = |is_reverse, config| {
            let nfa = thompson::Config::new()
                .which_captures(WhichCaptures::None)
                .nfa_size_limit(Some(NFA_BYTES))
                .reverse(is_reverse);
            let nfa = thompson::Compiler::new().configure(nfa).build_from_hir(&hir).ok()?;
            DFA::builder().configure(config).build_from_nfa(nfa).ok()
        };
        let config = DFA::config()
            .skip_cache_capacity_check(true)
            .minimum_cache_clear_count(Some(3))
            .minimum_bytes_per_state(Some(10));
        let prefilter = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &hir);
        let forward = build(false, config.clone().prefilter(prefilter))?;
        let reverse = build(true, config.match_kind(MatchKind::All))?;
        let regex = Regex::builder().build_from_dfas(forward, reverse);
        Some(Self { regex, caches: Pool::new(Box::new(|| None)), is_exact })
    }

    /// Starts on a text. A thread takes a cache once a text, not once a match.
    pub fn scan<'a>(&'a self, text: &'a str) -> Scan<'a> {
        Scan {
            regex: &self.regex,
            cache: self.caches.get(),
            text,
            bytes_left: 16 * text.len() + 64,
        }
    }
}

/// The searches in one text.
pub struct Scan<'a> {
    regex: &'a Regex,
    cache: PoolGuard<'a, Option<Cache>, NewCache>,
    text: &'a str,
    /// A search can read far past its match, as in `a.*b|a`, and all of them together be quadratic.
    bytes_left: usize,
}

/// The DFA is too slow on this text.
pub struct GaveUp;

impl Scan<'_> {
    /// The first match from byte `from` on.
    pub fn find(&mut self, from: usize) -> Result<Option<Range<usize>>, GaveUp> {
        let cache = self.cache.get_or_insert_with(|| self.regex.create_cache());
        let before = cache.forward().search_total_len();
        let Ok(found) = self.regex.try_search(cache, &Input::new(self.text).range(from..)) else {
            *self.cache = None;
            return Err(GaveUp);
        };
        let read = cache.forward().search_total_len().saturating_sub(before);
        self.bytes_left = self.bytes_left.checked_sub(read).ok_or(GaveUp)?;
        Ok(found.map(|found| found.range()))
    }
}

/// An expression that matches wherever `node` does. Clears `is_exact` if the two can differ.
fn relax(node: &Node, is_exact: &mut bool) -> Hir {
    let mut each = |nodes: &[Node]| nodes.iter().map(|node| relax(node, is_exact)).collect();
    let repeat = |sub, Counts { min, max, is_greedy }| {
        Hir::repetition(Repetition { min, max, greedy: is_greedy, sub: Box::new(sub) })
    };
    let wider = match node {
        Node::Set(class) => return Hir::class(Class::Unicode(class.clone())),
        Node::Anchor(Anchor::TextStart) => return Hir::look(Look::Start),
        Node::Anchor(Anchor::TextEnd) => return Hir::look(Look::End),
        Node::Anchor(Anchor::LineStart) => return Hir::look(Look::StartLF),
        Node::Anchor(Anchor::LineEnd) => return Hir::look(Look::EndLF),
        Node::Sequence(nodes) => return Hir::concat(each(nodes)),
        Node::Choice(nodes) => return alternation(each(nodes)),
        Node::Group(_, node) => return relax(node, is_exact),
        Node::Repeat(node, counts) => {
            *is_exact &= !node.may_be_empty();
            return repeat(relax(node, is_exact), *counts);
        }
        Node::Anchor(Anchor::LastLineEnd) => Hir::look(Look::EndLF),
        // Whatever `\w` means, no boundary lies between two ASCII letters.
        Node::Anchor(Anchor::Boundary(_) | Anchor::WordStart(_) | Anchor::WordEnd(_)) => {
            Hir::alternation(
                [Look::WordStartHalfAscii, Look::WordEndHalfAscii].map(Hir::look).into(),
            )
        }
        Node::Anchor(_) | Node::Restart => Hir::empty(),
        Node::If(_, branches) => alternation(each(&branches[..])),
        Node::Atomic(node) => relax(node, is_exact),
        Node::Reference(..) | Node::Call(_) => {
            repeat(Hir::dot(Dot::AnyChar), Counts { min: 0, max: None, is_greedy: false })
        }
    };
    *is_exact = false;
    wider
}

/// `Hir::alternation` moves a shared prefix out, which changes the order of the matches if that
/// prefix can match in several ways. A capture around each alternative keeps it from doing so.
fn alternation(mut alternatives: Vec<Hir>) -> Hir {
    alternatives.retain(|hir| *hir != Hir::fail());
    if alternatives.iter().all(|hir| hir.properties().is_literal()) {
        return Hir::alternation(alternatives);
    }
    let capture = |hir| Hir::capture(Capture { index: 1, name: None, sub: Box::new(hir) });
    Hir::alternation(alternatives.into_iter().map(capture).collect())
}
