//! Says what `CUDA_VISIBLE_DEVICES` has done. The driver decides; this only explains.

/// A sentence, given that the driver shows `visible` devices and the machine has `installed`.
pub fn explain(variable: &str, visible: usize, installed: Option<usize>) -> Option<String> {
    let entries: Vec<&str> = variable.trim_end_matches(',').split(',').collect();
    let is_repeated = |(index, entry): &(usize, &&str)| entries[..*index].contains(entry);
    let effect = match (entries.iter().enumerate().find(is_repeated), entries.get(visible)) {
        _ if matches!(variable.trim(), "" | "-1") => "hides every GPU".to_owned(),
        (Some((_, entry)), _) if visible == 0 => {
            format!("has `{entry}` twice, which makes the whole list void")
        }
        (_, Some(_)) if visible == 0 && entries.len() > 1 => {
            "starts with an entry that names no single GPU, or names a GPU twice".to_owned()
        }
        (_, Some(entry)) => format!("ends at `{entry}`, which names no single GPU"),
        _ => match installed?.checked_sub(visible)? {
            0 => return None,
            hidden => format!("hides {hidden} of {} GPUs", hidden + visible),
        },
    };
    Some(format!("CUDA_VISIBLE_DEVICES={variable} {effect}"))
}
