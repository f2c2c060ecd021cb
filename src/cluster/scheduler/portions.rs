//! Shares a machine's cores and cards out among its executors.

use crate::cluster::protocol::Member;
use crate::device::Portion;

/// That of `member`, which is among the executors of its `machine`.
pub fn of(member: &Member, machine: &[&Member]) -> Portion {
    let users =
        |card: &String| machine.iter().filter(|it| cards(it, machine).contains(&card)).count();
    let cards = cards(member, machine).into_iter().map(|card| (card.clone(), users(card) as u64));
    let threads = member.threads.unwrap_or_else(|| threads(member, machine));
    Portion { threads, executors: machine.len() as u64, cards: cards.collect() }
}

/// The place of `member` among those of `machine` that are `alike`, and their number.
fn rank(member: &Member, machine: &[&Member], alike: impl Fn(&Member) -> bool) -> (usize, usize) {
    let all = machine.iter().filter(|it| alike(it));
    (all.clone().filter(|it| it.id < member.id).count(), all.count().max(1))
}

/// Those that were given no `--threads` divide the cores that the others leave.
fn threads(member: &Member, machine: &[&Member]) -> usize {
    let shares_cores = |other: &Member| other.processors == member.processors;
    let taken: usize =
        machine.iter().filter(|it| shares_cores(it)).filter_map(|it| it.threads).sum();
    let (rank, count) = rank(member, machine, |it| shares_cores(it) && it.threads.is_none());
    let left = member.cores.saturating_sub(taken);
    (left / count + usize::from(rank < left % count)).max(1)
}

/// Those that see the same cards take turns at them, so that a card has as few users as can be.
fn cards<'a>(member: &'a Member, machine: &[&Member]) -> Vec<&'a String> {
    let (rank, count) = rank(member, machine, |other| other.cards == member.cards);
    let hands = count.min(member.cards.len()).max(1);
    member.cards.iter().skip(rank % hands).step_by(hands).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each executor as its `--threads` and its cards, on eight cores.
    fn portions(executors: &[(Option<usize>, &str)]) -> Vec<String> {
        let member = |(id, (threads, cards)): (usize, &(Option<usize>, &str))| Member {
            id: id.to_string(),
            cores: 8,
            threads: *threads,
            cards: cards.chars().map(String::from).collect(),
            ..Member::default()
        };
        let members: Vec<_> = executors.iter().enumerate().map(member).collect();
        let show = |Portion { threads, cards, .. }| {
            cards
                .iter()
                .fold(threads.to_string(), |all, (card, users)| format!("{all} {card}/{users}"))
        };
        members.iter().map(|it| show(of(it, &Vec::from_iter(&members)))).collect()
    }

    #[test]
    fn no_core_and_no_card_is_given_out_twice() {
        assert_eq!(portions(&[(None, "ab")]), ["8 a/1 b/1"]);
        assert_eq!(portions(&[(None, "abc"), (None, "abc")]), ["4 a/1 c/1", "4 b/1"]);
        assert_eq!(portions(&[(None, "ab"); 3]), ["3 a/2", "3 b/1", "2 a/2"]);
        assert_eq!(portions(&[(Some(6), "ab"), (None, "b")]), ["6 a/1 b/2", "2 b/2"]);
        assert_eq!(portions(&[(Some(9), ""), (None, "")]), ["9", "1"]);
    }
}
