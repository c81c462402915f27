//! Times in microseconds, ours beside a peer's.

use indexmap::IndexMap;

#[derive(Clone, Copy)]
pub enum Statistic {
    Mean,
    P50,
    P99,
    Max,
}

impl Statistic {
    const ALL: [Self; 4] = [Self::Mean, Self::P50, Self::P99, Self::Max];

    fn of(self, times: &[f64]) -> f64 {
        let share = match self {
            Self::Mean => return times.iter().sum::<f64>() / times.len() as f64,
            Self::P50 => 0.5,
            Self::P99 => 0.99,
            Self::Max => 1.0,
        };
        let index = (times.len().saturating_sub(1) as f64 * share) as usize;
        *times.to_vec().select_nth_unstable_by(index, f64::total_cmp).1
    }
}

#[derive(Default)]
pub struct Table(IndexMap<&'static str, [Vec<f64>; 2]>);

impl Table {
    pub fn add(&mut self, row: &'static str, ours: &[f64], peers: &[f64]) {
        let [all_ours, all_peers] = self.0.entry(row).or_default();
        all_ours.extend(ours);
        all_peers.extend(peers);
    }

    /// The peer's figure divided by ours.
    pub fn ratio(&self, row: &str, statistic: Statistic) -> Option<f64> {
        let [ours, peers] = self.0.get(row)?;
        Some(statistic.of(peers) / statistic.of(ours))
    }

    /// In how many of a row's pairs of times ours is the longer, and how many pairs it has.
    pub fn count_slower(&self, row: &str) -> (usize, usize) {
        let Some([ours, peers]) = self.0.get(row) else { return (0, 0) };
        (ours.iter().zip(peers).filter(|(ours, peers)| ours > peers).count(), ours.len())
    }

    pub fn print(&mut self) {
        println!("{:36}{:>9} |{:^40}|{:^40}|{:^20}", "µs", "", "ours", "peer", "peer / ours");
        let names = format!("{:>10}{:>10}{:>10}{:>10}", "mean", "p50", "p99", "max");
        println!("{:36}{:>9} |{names}|{names}|{:>10}{:>10}", "", "count", "mean", "p99");
        self.0.sort_keys();
        for (row, sides) in &self.0 {
            let [ours, peers] =
                sides.each_ref().map(|times| Statistic::ALL.map(|statistic| statistic.of(times)));
            let cells = |figures: &[f64]| -> String {
                figures
                    .iter()
                    .map(|&figure| format!("{figure:10.*}", if figure < 100.0 { 2 } else { 0 }))
                    .collect()
            };
            let ratios = cells(&[peers[0] / ours[0], peers[2] / ours[2]]);
            println!("{row:36}{:9} |{}|{}|{ratios}", sides[0].len(), cells(&ours), cells(&peers));
        }
    }
}
