//! Ids that show which game a session or a world belongs to.

use fogline_protocol::{AssetHash, Name};

const TAG_DIGITS: usize = 16;

fn tagged(game: &Name, random: &str) -> String {
    format!("{random}{}", &AssetHash::of(format!("{game}:{random}").as_bytes()).to_string()[..TAG_DIGITS])
}

/// A session's id ends in a tag that ties it to its game, so that no store is needed to tell whose it is.
pub fn new_session(game: &Name) -> Name {
    tagged(game, Name::random().as_str()).parse().expect("forty hex digits are a name")
}

pub fn owns(game: &Name, session: &Name) -> bool {
    let id = session.as_str();
    id == tagged(game, &id[..id.len().saturating_sub(TAG_DIGITS)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_session_belongs_only_to_the_game_that_made_it() {
        let [ours, theirs, short] = ["ours", "theirs", "x"].map(|name| name.parse::<Name>().unwrap());
        let session = new_session(&ours);
        assert!(owns(&ours, &session) && !owns(&theirs, &session) && !owns(&ours, &short));
    }
}
