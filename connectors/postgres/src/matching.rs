//! Pairs the rows of VALUES with the rows that arrived, in whatever order those came.

use std::collections::{BTreeMap, VecDeque};

/// Gives as many of `0..wanted` as it can one of `0..offered` that `fits` it, and no two the same.
pub fn pair(
    wanted: usize,
    offered: usize,
    fits: impl Fn(usize, usize) -> bool,
) -> BTreeMap<usize, usize> {
    let (mut free, mut pairs) = (VecDeque::from_iter(0..offered), BTreeMap::new());
    // They mostly come in order, so each search goes on from the last find.
    for row in 0..wanted {
        if let Some(place) = free.iter().position(|it| fits(row, *it)) {
            free.rotate_left(place);
            pairs.extend(free.pop_front().map(|it| (row, it)));
        }
    }
    // One row that finds no partner settles it, and each search may be long.
    for row in 0..wanted {
        if !pairs.contains_key(&row)
            && (free.is_empty() || !make_room(row, offered, &mut pairs, &fits))
        {
            break;
        }
    }
    pairs
}

/// A row with fewer constants may have taken this one's partner, and may do with another.
fn make_room(
    row: usize,
    offered: usize,
    pairs: &mut BTreeMap<usize, usize>,
    fits: &impl Fn(usize, usize) -> bool,
) -> bool {
    let holders: BTreeMap<_, _> = pairs.iter().map(|(row, partner)| (*partner, *row)).collect();
    let (mut unvisited, mut suitors) = (Vec::from_iter(0..offered), BTreeMap::new());
    let mut seekers = VecDeque::from([row]);
    while let Some(seeker) = seekers.pop_front() {
        for partner in unvisited.extract_if(.., |it| fits(seeker, *it)) {
            suitors.insert(partner, seeker);
            if let Some(holder) = holders.get(&partner) {
                seekers.push_back(*holder);
                continue;
            }
            let mut vacant = Some(partner);
            while let Some((partner, suitor)) = vacant.and_then(|it| suitors.get_key_value(&it)) {
                vacant = pairs.insert(*suitor, *partner);
            }
            return true;
        }
    }
    false
}

#[cfg(test)]
mod tests {
    use super::pair;

    #[test]
    fn all_are_paired_whenever_some_order_fits() {
        const ORDERS: [[usize; 3]; 6] =
            [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        for table in 0..1u32 << 9 {
            let fits = |row: usize, partner: usize| table >> (3 * row + partner) & 1 == 1;
            let pairs = pair(3, 3, fits);
            let is_possible = ORDERS.iter().any(|order| (0..3).all(|row| fits(row, order[row])));
            assert_eq!(pairs.len() == 3, is_possible, "{table:09b}");
            assert!(pairs.iter().all(|(row, partner)| fits(*row, *partner)));
            assert_eq!(std::collections::BTreeSet::from_iter(pairs.values()).len(), pairs.len());
        }
    }
}
