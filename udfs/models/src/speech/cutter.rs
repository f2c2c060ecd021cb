//! Cuts a stream of sound into the windows that Whisper hears, at pauses where it can.

use std::mem;
use std::ops::Range;

use dj_sql_wire::{SAMPLE_RATE, WINDOW_SAMPLES};

const SECOND: usize = SAMPLE_RATE as usize;

/// Where in a full window the pause is looked for. The last second is left out, so that no window
/// is only a sliver, in which Whisper would make words up.
const SEARCHED: Range<usize> = WINDOW_SAMPLES - 6 * SECOND..WINDOW_SAMPLES - SECOND;

/// The distance between the places that are compared.
const STEP: usize = SECOND / 100;

/// A pause is measured over a fifth of a second: the hush before a `p` or a `t` is shorter.
const STEPS_PER_PAUSE: usize = 20;

/// Holds one window at most. Where it cuts does not depend on how the sound arrives.
#[derive(Default)]
pub(super) struct Cutter {
    held: Vec<f32>,
}

impl Cutter {
    /// Gives `emit` each window that `samples` completes.
    pub fn push<E>(
        &mut self,
        mut samples: &[f32],
        mut emit: impl FnMut(Vec<f32>) -> Result<(), E>,
    ) -> Result<(), E> {
        loop {
            let (fitting, more) =
                samples.split_at(samples.len().min(WINDOW_SAMPLES - self.held.len()));
            self.held.extend_from_slice(fitting);
            if more.is_empty() {
                return Ok(());
            }
            let rest = self.held.split_off(quietest(&self.held));
            emit(mem::replace(&mut self.held, rest))?;
            samples = more;
        }
    }

    /// The last window. It is empty only if there was no sound at all.
    pub fn finish(self) -> Vec<f32> {
        self.held
    }
}

/// The middle of the quietest pause of a full window; of equals, the last.
fn quietest(window: &[f32]) -> usize {
    let energy = |step: &[f32]| step.iter().map(|sample| f64::from(*sample).powi(2)).sum::<f64>();
    let steps = Vec::from_iter(window[SEARCHED].chunks(STEP).map(energy));
    let pauses = steps.windows(STEPS_PER_PAUSE).map(|pause| pause.iter().sum::<f64>()).enumerate();
    let first = pauses.rev().min_by(|left, right| left.1.total_cmp(&right.1)).map_or(0, |it| it.0);
    SEARCHED.start + (first + STEPS_PER_PAUSE / 2) * STEP
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(sound: &[f32], piece: usize) -> Vec<Vec<f32>> {
        let (mut cutter, mut windows) = (Cutter::default(), Vec::new());
        for samples in sound.chunks(piece) {
            let keep = |window| {
                windows.push(window);
                Ok::<_, ()>(())
            };
            cutter.push(samples, keep).unwrap();
        }
        windows.push(cutter.finish());
        windows
    }

    fn tone(samples: usize) -> Vec<f32> {
        Vec::from_iter((0..samples).map(|sample| (sample as f32 * 0.37).sin()))
    }

    #[test]
    fn windows_hold_every_sample_once_however_it_arrives() {
        for (length, count) in
            [(0, 1), (1, 1), (WINDOW_SAMPLES, 1), (WINDOW_SAMPLES + 1, 2), (95 * SECOND, 4)]
        {
            let sound = tone(length);
            let windows = cut(&sound, usize::MAX);
            assert!(windows.len() == count && windows.concat() == sound, "{length} samples");
            let fits = |window: &Vec<f32>| (SECOND..=WINDOW_SAMPLES).contains(&window.len());
            assert!(count == 1 || windows.iter().all(fits));
            assert!([1000, WINDOW_SAMPLES].iter().all(|piece| cut(&sound, *piece) == windows));
        }
    }

    #[test]
    fn the_cut_is_in_a_faint_pause_and_not_in_a_short_hush() {
        let mut sound = tone(40 * SECOND);
        let pause = 26 * SECOND..26 * SECOND + SECOND / 4;
        sound[pause.clone()].iter_mut().for_each(|sample| *sample *= 0.05);
        sound[28 * SECOND..][..SECOND / 20].fill(0.0);
        sound[10 * SECOND..12 * SECOND].fill(0.0);
        assert!(pause.contains(&cut(&sound, 4096)[0].len()));
    }
}
