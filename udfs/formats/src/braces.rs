//! Expands `{000..012}` and `{train,test}`, by which lists of shards are usually given.

/// More names than this are taken for a slip.
const MOST_NAMES: usize = 1_000_000;

/// The names that `pattern` stands for, in order. Braces around anything else are text.
pub fn expand_braces(pattern: &str) -> Result<Vec<String>, String> {
    let (mut names, mut rest) = (vec![String::new()], pattern);
    while let Some(end) = rest.find('}') {
        let start = rest[..end].rfind('{');
        let room = MOST_NAMES / names.len();
        let group = start.and_then(|start| Some((start, choices(&rest[start + 1..end], room)?)));
        let (before, choices) = match group {
            Some((start, choices)) => (&rest[..start], choices),
            None => (&rest[..=end], vec![String::new()]),
        };
        if choices.len() > room {
            return Err(format!("its braces stand for more than {MOST_NAMES} names"));
        }
        let longer = |name| choices.iter().map(move |choice| format!("{name}{before}{choice}"));
        names = names.iter().flat_map(longer).collect();
        rest = &rest[end + 1..];
    }
    Ok(names.into_iter().map(|name| name + rest).collect())
}

/// A range is cut off once it has more than `room`.
fn choices(group: &str, room: usize) -> Option<Vec<String>> {
    if group.contains(',') {
        return Some(group.split(',').map(str::to_owned).collect());
    }
    let (first, last) = group.split_once("..")?;
    let is_padded = |bound: &str| bound.len() > 1 && bound.starts_with('0');
    let width = if is_padded(first) || is_padded(last) { first.len().max(last.len()) } else { 0 };
    let (first, last) = (first.parse::<u64>().ok()?, last.parse::<u64>().ok()?);
    let number = |step| if first <= last { first + step } else { first - step };
    let steps = (0..=first.abs_diff(last)).take(room + 1).filter(|_| width <= 255);
    Some(steps.map(|step| format!("{:0width$}", number(step))).collect::<Vec<_>>())
        .filter(|numbers| !numbers.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_padding_and_their_order() {
        let expanded = |pattern| expand_braces(pattern).unwrap().join(" ");
        assert_eq!(expanded("a-{008..010}.tar"), "a-008.tar a-009.tar a-010.tar");
        assert_eq!(expanded("{b,a}/{10..9}"), "b/10 b/9 a/10 a/9");
        assert_eq!(expanded("}{x}{a..b}{{0..1}{"), "}{x}{a..b}{0{ }{x}{a..b}{1{");
    }

    #[test]
    fn an_endless_range_is_refused() {
        assert!(expand_braces("{0..18446744073709551615}").is_err());
        assert!(expand_braces("{0..9999}{0..9999}").is_err());
    }
}
