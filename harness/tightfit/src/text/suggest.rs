//! Hints for misspelt names.

/// Lower case, without the spaces, hyphens and underscores that people put in or leave out.
pub fn fold(name: &str) -> String {
    name.chars().filter(|letter| letter.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The closest candidate, if one is close.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed: String = fold(typed).chars().take(64).collect();
    let scored = candidates.into_iter().map(|candidate| {
        let folded = fold(candidate);
        let contains = typed.len() > 2
            && folded.len() > 1
            && (folded.contains(&typed) || typed.contains(&folded));
        (
            strsim::normalized_damerau_levenshtein(&typed, &folded)
                + if contains { 0.3 } else { 0.0 },
            candidate,
        )
    });
    let best = scored.reduce(|best, next| if next.0 > best.0 { next } else { best });
    best.filter(|&(score, _)| score >= 0.5).map(|(_, candidate)| candidate)
}

/// "did you mean ...?", or else the whole list.
pub fn hint(typed: &str, candidates: &[&str]) -> String {
    match closest(typed, candidates.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("expected one of: {}", candidates.join(", ")),
    }
}
