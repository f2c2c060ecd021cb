//! ROUGE-L as the Python package `rouge` has it, since thresholds were tuned on that: sentences end
//! at full stops, and a word counts once however often it occurs.

use std::collections::HashSet;

use dj_sql_text::python::is_space;

/// The F-score of `text` against `reference`.
pub fn rouge_l(text: &str, reference: &str) -> f64 {
    let (text, reference) = (sentences(text), sentences(reference));
    let mut common = HashSet::new();
    for theirs in &reference {
        for ours in &text {
            common.extend(longest_common(theirs, ours));
        }
    }
    let [precision, recall] = [&text, &reference].map(|sentences| {
        let words: HashSet<_> = sentences.iter().flatten().collect();
        common.len() as f64 / words.len().max(1) as f64
    });
    2.0 * (precision * recall / (precision + recall + 1e-8))
}

/// A blank sentence has one word, which is empty.
fn sentences(text: &str) -> Vec<Vec<&str>> {
    let sentences = text.split('.').filter(|sentence| !sentence.is_empty()).map(|sentence| {
        let words: Vec<&str> = sentence.split(is_space).filter(|word| !word.is_empty()).collect();
        if words.is_empty() { vec![""] } else { words }
    });
    sentences.collect()
}

/// The words of a longest common subsequence.
fn longest_common<'a>(left: &[&'a str], right: &[&str]) -> Vec<&'a str> {
    let mut lengths = vec![vec![0_u32; right.len() + 1]; left.len() + 1];
    for (i, ours) in left.iter().enumerate() {
        for (j, theirs) in right.iter().enumerate() {
            let skipping = lengths[i][j + 1].max(lengths[i + 1][j]);
            lengths[i + 1][j + 1] = if ours == theirs { lengths[i][j] + 1 } else { skipping };
        }
    }
    let (mut i, mut j, mut words) = (left.len(), right.len(), Vec::new());
    while i > 0 && j > 0 {
        if left[i - 1] == right[j - 1] {
            (i, j) = (i - 1, j - 1);
            words.push(left[i]);
        } else if lengths[i - 1][j] > lengths[i][j - 1] {
            i -= 1;
        } else {
            j -= 1;
        }
    }
    words
}
