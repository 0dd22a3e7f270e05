//! Text from the other end, made fit for a log or a record.

const MAX_CHARS: usize = 200;

/// The start of `text`, with nothing that could break a line or steer a terminal.
pub fn one_line(text: &str) -> String {
    text.chars().take(MAX_CHARS).map(|letter| if letter.is_control() { ' ' } else { letter }).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_is_short_and_has_no_controls() {
        assert_eq!(super::one_line("a\r\n\x1b[2Jé"), "a   [2Jé");
        assert_eq!(super::one_line(&"é".repeat(999)).chars().count(), 200);
    }
}
