//! WGSL templates, and the three directives that their lines may start with.
//!
//! `#FLAG` keeps the rest of the line if that constant is set, and `#!FLAG` if it is not. `#i<COUNT` repeats it, with
//! `$i` counting from 0: software adapters unroll no loops. Directives nest.

use std::hash::{Hash, Hasher};

/// The files that together make one shader. They define `run(group, thread)`.
pub struct Template(pub &'static [&'static str]);

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Template {}

impl Hash for Template {
    fn hash<H: Hasher>(&self, state: &mut H) {
        std::ptr::hash(self, state);
    }
}

/// The text of a file in `wgsl/`. Comments and indentation are left out, since every page would download them.
macro_rules! wgsl {
    ($name:literal) => {{
        use $crate::backend::gpu::template::strip;
        const TEXT: &str = include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/src/backend/gpu/wgsl/", $name, ".wgsl"));
        const BYTES: [u8; strip::<0>(TEXT).1] = strip(TEXT).0;
        match std::str::from_utf8(&BYTES) {
            Ok(text) => text,
            Err(_) => panic!("whole lines are kept or dropped"),
        }
    }};
}

pub(super) use wgsl;

/// The first `N` bytes of `text` without its comment lines and indentation, and the length of all of it.
pub const fn strip<const N: usize>(text: &str) -> ([u8; N], usize) {
    let (text, mut kept, mut len) = (text.as_bytes(), [0; N], 0);
    let (mut i, mut line_start, mut comment) = (0, true, false);
    while i < text.len() {
        let byte = text[i];
        comment |= line_start && byte == b'/';
        let dropped = comment || byte == b'\r' || line_start && byte == b' ';
        if !dropped {
            if len < N {
                kept[len] = byte;
            }
            len += 1;
        }
        line_start = byte == b'\n' || line_start && byte == b' ';
        comment &= byte != b'\n';
        i += 1;
    }
    (kept, len)
}

impl Template {
    /// Appends the template's text. A constant that is not listed is 0.
    pub fn expand(&self, constants: &[(&str, usize)], text: &mut String) {
        self.0.iter().flat_map(|file| file.split('\n')).for_each(|line| expand_line(line, constants, text));
    }
}

fn expand_line(line: &str, constants: &[(&str, usize)], text: &mut String) {
    let value = |name: &str| match constants.iter().find(|constant| constant.0 == name) {
        Some(constant) => constant.1,
        None => name.parse().unwrap_or(0),
    };
    let Some((directive, rest)) = line.trim_ascii_start().strip_prefix('#').and_then(|line| line.split_once(' '))
    else {
        text.push_str(line);
        return text.push('\n');
    };
    if let Some((counter, count)) = directive.split_once('<') {
        for i in 0..value(count) {
            let mut pieces = rest.split('$');
            let mut line = pieces.next().unwrap_or_default().to_owned();
            for piece in pieces {
                line += &piece.strip_prefix(counter).map_or_else(|| format!("${piece}"), |after| format!("{i}{after}"));
            }
            expand_line(&line, constants, text);
        }
    } else if directive.strip_prefix('!').map_or_else(|| value(directive) != 0, |flag| value(flag) == 0) {
        expand_line(rest, constants, text);
    }
}
