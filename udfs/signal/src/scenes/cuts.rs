//! Turns a score for each frame into cuts, in ascending order.

pub struct Rule {
    pub threshold: f64,
    pub min_length: usize,
}

impl Rule {
    /// Jumps that come too soon after another are a flash. A flash lasts until it is as long as a
    /// scene and is followed by as long a calm, and then gives one cut, at its last jump.
    pub fn at_jumps(&self, changes: &[f64]) -> Vec<usize> {
        let mut cuts = Vec::new();
        let (mut last_jump, mut flash_start) = (0, None);
        for (frame, &change) in changes.iter().enumerate() {
            let is_after_calm = frame - last_jump >= self.min_length;
            if change >= self.threshold {
                last_jump = frame;
                match flash_start {
                    None if is_after_calm => cuts.push(frame),
                    None if !cuts.is_empty() => flash_start = Some(frame),
                    _ => {}
                }
            } else if is_after_calm
                && flash_start.take_if(|start| last_jump - *start >= self.min_length).is_some()
            {
                cuts.push(last_jump);
            }
        }
        cuts
    }

    /// Cuts where a change of at least `least` stands out from the `radius` changes on each side.
    pub fn at_peaks(&self, changes: &[f64], radius: usize, least: f64) -> Vec<usize> {
        let mut cuts = Vec::new();
        for frame in radius..changes.len().saturating_sub(radius) {
            let around =
                changes[frame - radius..frame].iter().chain(&changes[frame + 1..][..radius]);
            let usual = around.sum::<f64>() / (2.0 * radius as f64);
            let ratio =
                if usual.abs() < 1e-5 { 255.0 } else { (changes[frame] / usual).min(255.0) };
            let length = frame - cuts.last().unwrap_or(&0);
            if ratio >= self.threshold && changes[frame] >= least && length >= self.min_length {
                cuts.push(frame);
            }
        }
        cuts
    }

    /// A scene's length is counted from the end of the fade before it, not from its cut.
    pub fn in_fades(
        &self,
        levels: &[f64],
        bias: f64,
        adds_final_scene: bool,
        is_ceiling: bool,
    ) -> Vec<usize> {
        let mut cuts = Vec::new();
        let (mut scene_start, mut fade_start) = (0, None);
        for (frame, &level) in levels.iter().enumerate() {
            if (level < self.threshold.trunc()) != is_ceiling {
                fade_start.get_or_insert(frame);
            } else if let Some(start) = fade_start.take()
                && frame - scene_start >= self.min_length
            {
                let into_fade = ((frame - start) as f64 * (1.0 + bias) / 2.0).round_ties_even();
                cuts.push(start + (into_fade as usize).min(frame - start));
                scene_start = frame;
            }
        }
        let is_long = || levels.len() - 1 - scene_start >= self.min_length;
        cuts.extend(fade_start.filter(|_| adds_final_scene && is_long()));
        cuts
    }
}
