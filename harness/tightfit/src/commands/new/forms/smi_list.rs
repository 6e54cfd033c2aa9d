//! `nvidia-smi -L`, which gives names and MIG profiles, and no sizes.

use crate::commands::new::card::{ListedCard, Slice};
use crate::commands::new::text::{Line, number, pattern};

pub fn read(lines: &[Line]) -> Vec<ListedCard> {
    let mut cards: Vec<ListedCard> = Vec::new();
    for line in
        lines.iter().filter(|line| line.lower.contains("(uuid") || line.lower.contains("(s/n"))
    {
        if let Some(found) = pattern!(r"\bGPU (\d\d?): ?(.+?) ?\((?:UUID|S/N)").captures(&line.text)
        {
            cards.push(ListedCard::named("nvidia-smi -L", number(&found[1]), &found[2]));
        } else if let Some(found) =
            pattern!(r"\bMIG (\d[\w.+-]{1,20}) Device (\d\d?):").captures(&line.lower)
            && let Some(card) = cards.last_mut()
        {
            let index = number(&found[2]).unwrap_or_default();
            card.add_slice(Slice { index, profile: Some(found[1].into()), ..Slice::default() });
        }
    }
    cards
}
