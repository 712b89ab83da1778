//! Matches emoji to Slack's names for them.
//!
//! The table at hand is GitHub's. Most of Slack's names are in it, so a name that is not proves nothing.

use super::Likeness;
use super::mrkdwn::{self, Piece};
use emojis::Emoji;

/// In characters: a family of four, or a couple with two skin tones.
const LONGEST: usize = 10;
const SKIN_TONES: [char; 5] = ['🏻', '🏼', '🏽', '🏾', '🏿'];

/// Of two reactions, such as `thumbsup::skin-tone-3` and `+1::skin-tone-3`.
pub fn compare_names(one: &str, other: &str) -> Likeness {
    let [(one, one_tone), (other, other_tone)] =
        [one, other].map(|it| it.split_once("::").unwrap_or((it, "")));
    let likeness = match (named(one), named(other)) {
        _ if one == other => Likeness::Same,
        (Some(one), Some(other)) => Likeness::same_or(one == other, Likeness::Different),
        _ => Likeness::Unclear,
    };
    likeness.max(Likeness::same_or(one_tone == other_tone, Likeness::Unclear))
}

/// Takes an emoji off the front of `sent` and a name for it off `stored`.
pub fn step<'a>(
    sent: &'a [Piece],
    stored: &'a [Piece],
) -> Option<(Likeness, &'a [Piece], &'a [Piece])> {
    let (name, mut stored) = leading_name(stored)?;
    let Some((glyphs, sent)) = leading_emoji(sent) else {
        let (alias, sent) = leading_name(sent)?;
        return (named(&alias)? == named(&name)?).then_some((Likeness::Same, sent, stored));
    };
    let mut stored_tones = String::new();
    while let Some((tone, rest)) = leading_name(stored)
        && let Some(number) = tone.strip_prefix("skin-tone-")
    {
        let index = number.parse::<usize>().ok().and_then(|it| it.checked_sub(2));
        stored_tones.extend(index.and_then(|it| SKIN_TONES.get(it)));
        stored = rest;
    }
    let (tones, plain): (String, String) = glyphs.chars().partition(|it| SKIN_TONES.contains(it));
    let is_its_name = emojis::get(&plain).is_some_and(|it| {
        named(&name) == Some(it) || it.name().replace([' ', '-'], "_") == name.replace('-', "_")
    });
    Some((Likeness::same_or(is_its_name && tones == stored_tones, Likeness::Unclear), sent, stored))
}

/// The rest of a `:name:` whose first colon was taken.
pub fn name_before_colon(pieces: &[Piece]) -> Option<(String, &[Piece])> {
    let fits = |it: char| it.is_ascii_lowercase() || it.is_ascii_digit() || "_+-".contains(it);
    let (name, rest) = mrkdwn::take_while(pieces, fits);
    let is_name = name.contains(|it: char| !it.is_ascii_digit()) || named(&name).is_some();
    Some((name, mrkdwn::strip(rest, ":").filter(|_| is_name)?))
}

fn leading_name(pieces: &[Piece]) -> Option<(String, &[Piece])> {
    name_before_colon(mrkdwn::strip(pieces, ":")?)
}

fn leading_emoji(pieces: &[Piece]) -> Option<(String, &[Piece])> {
    let mut room = 0..LONGEST;
    let (mut glyphs, _) = mrkdwn::take_while(pieces, |_| room.next().is_some());
    while emojis::get(&glyphs).is_none() && glyphs.strip_prefix(SKIN_TONES) != Some("") {
        glyphs.pop()?;
    }
    let rest = mrkdwn::strip(pieces, &glyphs)?;
    Some((glyphs, mrkdwn::strip(rest, "\u{fe0f}").unwrap_or(rest)))
}

fn named(name: &str) -> Option<&'static Emoji> {
    if let Some(country) = name.strip_prefix("flag-") {
        let indicator = |it: char| char::from_u32(u32::from(it) + u32::from('🇦') - u32::from('a'));
        return emojis::get(&country.chars().map(indicator).collect::<Option<String>>()?);
    }
    // GitHub gives this name to another emoji.
    let name = if name == "email" { "envelope" } else { name };
    // Slack keeps Unicode's older names, such as `large_green_circle` and `robot_face`.
    let shorter = || name.strip_prefix("large_").or(name.strip_suffix("_face"));
    emojis::get_by_shortcode(name).or_else(|| emojis::get_by_shortcode(shorter()?))
}
