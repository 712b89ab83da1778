/// Names a character that passes for ASCII, as text pasted from a page or a chat often has.
/// `text` is where a parser stopped.
pub fn look_alike(text: &str) -> Option<String> {
    text.chars().filter(|it| !it.is_ascii()).find_map(|character| {
        let (what, remedy) = match character {
            '\u{2018}'..='\u{201f}' => ("a curly quote", "type a straight one"),
            '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{feff}' => {
                ("an invisible character", "delete it")
            }
            _ if character.is_whitespace() => ("a special space", "type a plain one"),
            _ => return None,
        };
        Some(format!("this is {what} (U+{:04X}); {remedy}", u32::from(character)))
    })
}
