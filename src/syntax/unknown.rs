//! Values that cannot be known from a file. Each stands in the text as one word of letters and
//! digits, which every language that we read takes wherever a value may be.
//!
//! The word is `Unknown0x`, one digit for its kind, its expression in hexadecimal, and `Z`. In
//! the reading for an import, another last letter tells that the code may be copied.

use std::ops::Range;

const START: &str = "Unknown0x";

/// Says where the code of an unknown keeps its meaning, so that an import may copy it there. The
/// narrowest scope comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum CodeScope {
    /// The code may be cut short, or use names that exist only at its own place.
    Nowhere,
    /// The code uses a variable of the loop that makes its node group, such as `each.key`.
    Group,
    /// The code means the same anywhere in its Terraform module.
    Module,
}

impl CodeScope {
    const ALL: [Self; 3] = [Self::Nowhere, Self::Group, Self::Module];

    /// Returns the last letter of a placeholder word, which records where its code may be copied.
    fn last_letter(self) -> char {
        match self {
            Self::Nowhere => 'Z',
            Self::Group => 'G',
            Self::Module => 'M',
        }
    }
}

/// The time at which an unknown gets its value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KnownAt {
    /// A tool fills it in: a Terraform expression, a stack's parameter.
    Deploy,
    /// The node works it out: `$(hostname)`.
    Boot,
}

/// What an unknown stands for. Its word holds this as one digit, which is the variant's number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum UnknownKind {
    ValueUntilDeploy = 0,
    ValueUntilBoot = 1,
    Directive = 2,
    MoreItems = 3,
    CommandOutput = 4,
    Branch = 5,
    Unquoted = 6,
    Json = 7,
}

impl UnknownKind {
    /// Decodes the digit that [`encode`] writes for a kind. "1" and any unexpected digit give
    /// `ValueUntilBoot`.
    fn from_digit(digit: &str) -> Self {
        match digit {
            "0" => Self::ValueUntilDeploy,
            "2" => Self::Directive,
            "3" => Self::MoreItems,
            "4" => Self::CommandOutput,
            "5" => Self::Branch,
            "6" => Self::Unquoted,
            "7" => Self::Json,
            _ => Self::ValueUntilBoot,
        }
    }

    /// Returns when an unknown value of this kind becomes known: at deploy time or at boot.
    fn known_at(self) -> KnownAt {
        match self {
            Self::ValueUntilBoot | Self::CommandOutput => KnownAt::Boot,
            Self::ValueUntilDeploy
            | Self::Directive
            | Self::MoreItems
            | Self::Branch
            | Self::Unquoted
            | Self::Json => KnownAt::Deploy,
        }
    }
}

/// How a value that Terraform fills in is written in a YAML, JSON or TOML document.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    /// The value is text, and stands between quotes.
    Quoted,
    /// The value is a number or a switch, and stands without quotes.
    Unquoted,
    /// The value is a list, or may have any type, so Terraform writes it as JSON.
    Json,
}

/// An unknown that was found in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub known_at: KnownAt,
    /// The code that the unknown stands for, such as `var.name`.
    pub expression: String,
    /// The bytes of the unknown's word in the text.
    pub span: Range<usize>,
    pub scope: CodeScope,
    kind: UnknownKind,
}

impl Unknown {
    /// Says whether this placeholder replaces a whole `if` or `for` block of a template. See
    /// [`directive_placeholder`].
    pub fn is_directive(&self) -> bool {
        self.kind == UnknownKind::Directive
    }

    /// Says whether the node gets the value by running a command, and not from a variable.
    pub fn is_command_output(&self) -> bool {
        self.kind == UnknownKind::CommandOutput
    }

    /// Returns the data source that this placeholder's Terraform code refers to first, as
    /// [`data_source_in`] does.
    pub fn data_source(&self) -> Option<&str> {
        data_source_in(&self.expression)
    }

    /// Says whether this placeholder's Terraform code starts with a data source, as
    /// `data.aws_ami.node.id` does and `lower(data.aws_ami.node.id)` does not.
    pub fn is_attribute_of_a_data_source(&self) -> bool {
        self.kind == UnknownKind::ValueUntilDeploy
            && matches!(self.expression.split_once('.'), Some(("data", _)))
    }

    /// Says whether this placeholder replaces a conditional value whose condition is known only at
    /// deploy time, such as CloudFormation's `Fn::If`. See [`conditional_placeholder`].
    pub fn is_conditional_value(&self) -> bool {
        self.kind == UnknownKind::Branch
    }

    /// Says whether this placeholder replaces any number of further items of a list or a map. See
    /// [`more_items_placeholder`].
    pub fn is_more_items(&self) -> bool {
        self.kind == UnknownKind::MoreItems
    }

    /// Says whether Terraform must write this value with `jsonencode`, because it is a list or may
    /// have any type.
    pub fn is_json(&self) -> bool {
        self.kind == UnknownKind::Json
    }

    /// Says whether this value stands without quotes in a YAML, JSON or TOML document, because it
    /// is a number, a boolean or JSON.
    pub fn is_unquoted(&self) -> bool {
        matches!(self.kind, UnknownKind::Unquoted | UnknownKind::Json)
    }
}

/// Returns a placeholder for the value of `expression`, such as `var.name` or `$(hostname)`, which
/// is not known `until` deploy or boot time. The placeholder is one alphanumeric word, so it
/// survives parsing as bash, YAML or TOML, and [`restore_source_code`] turns it back.
pub fn placeholder(until: KnownAt, expression: &str) -> String {
    match until {
        KnownAt::Deploy => encode(UnknownKind::ValueUntilDeploy, expression),
        KnownAt::Boot if is_a_substitution(expression) => {
            encode(UnknownKind::CommandOutput, expression)
        }
        KnownAt::Boot => encode(UnknownKind::ValueUntilBoot, expression),
    }
}

/// Says whether a shell would run this expansion as a command.
fn is_a_substitution(expansion: &str) -> bool {
    expansion.starts_with("$(") || expansion.starts_with('`')
}

/// Returns a placeholder word for a whole `if` or `for` block of a template that cannot be
/// evaluated. `source` is the block's text.
pub fn directive_placeholder(source: &str) -> String {
    encode(UnknownKind::Directive, source)
}

/// Returns a placeholder word for a conditional value whose condition is known only at deploy time,
/// such as CloudFormation's `Fn::If`.
pub fn conditional_placeholder(description: &str) -> String {
    encode(UnknownKind::Branch, description)
}

/// Returns a placeholder word for any number of further items of a list or a map, which are known
/// only at deploy time.
pub fn more_items_placeholder(description: &str) -> String {
    encode(UnknownKind::MoreItems, description)
}

/// Builds the placeholder word for an unknown value: `Unknown0x`, a digit for its `kind`,
/// `expression` in hexadecimal, and `Z`. Placeholders inside `expression` are turned back into
/// their source text first.
fn encode(kind: UnknownKind, expression: &str) -> String {
    const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

    let mut hex = String::new();
    for byte in restore_source_code(expression).bytes() {
        hex.push(char::from(HEX_DIGITS[usize::from(byte / 16)]));
        hex.push(char::from(HEX_DIGITS[usize::from(byte % 16)]));
    }
    let end = CodeScope::Nowhere.last_letter();
    format!("{START}{}{hex}{end}", kind as u8)
}

/// Returns the placeholder `word` with its last letter replaced by that of `scope`. The letter
/// tells an import where it may copy the Terraform code: code that uses `each.key`, for example, is
/// valid only in its own node group.
pub fn with_scope(word: &str, scope: CodeScope) -> String {
    let mut word = word.to_owned();
    word.pop();
    word.push(scope.last_letter());
    word
}

/// Says whether `text` contains a placeholder for a value that is known only at deploy or boot
/// time.
pub fn has_placeholder(text: &str) -> bool {
    placeholders_in(text).next().is_some()
}

/// Says whether all of `text` is one value that is filled in later, at deploy or boot time. That is
/// true of the placeholder word for `${var.name}`, and false of `prefix-${var.name}`.
pub fn is_one_placeholder(text: &str) -> bool {
    text.starts_with(START)
        && placeholders_in(text)
            .next()
            .is_some_and(|first| first.span == (0..text.len()))
}

/// Decodes each placeholder for an unknown value in `text`, in order.
pub fn placeholders_in(text: &str) -> impl Iterator<Item = Unknown> {
    text.match_indices(START)
        .filter_map(|(start, _)| decode_at(text, start))
}

/// Decodes the placeholder at `start`, which is `Unknown0x`, a digit for its kind, an expression in
/// hexadecimal, and a last letter. Returns `None` if the text there does not have that form.
fn decode_at(text: &str, start: usize) -> Option<Unknown> {
    let rest = &text[start + START.len()..];
    let (digits, after_digits) = rest.split_at(rest.find(|c: char| !c.is_ascii_hexdigit())?);
    let scope = CodeScope::ALL
        .into_iter()
        .find(|scope| after_digits.starts_with(scope.last_letter()))?;

    let (kind_digit, hex) = digits.split_at_checked(1)?;
    let kind = UnknownKind::from_digit(kind_digit);
    Some(Unknown {
        known_at: kind.known_at(),
        kind,
        scope,
        expression: text_from_hex(hex)?,
        span: start..start + START.len() + digits.len() + scope.last_letter().len_utf8(),
    })
}

fn text_from_hex(hex: &str) -> Option<String> {
    let mut bytes = Vec::with_capacity(hex.len() / 2);
    for offset in (0..hex.len()).step_by(2) {
        let pair = hex.get(offset..offset + 2)?;
        bytes.push(u8::from_str_radix(pair, 16).ok()?);
    }
    String::from_utf8(bytes).ok()
}

/// Replaces each placeholder for an unknown value in `text` with what `replacement` returns for it.
pub fn replace(text: &str, mut replacement: impl FnMut(&Unknown) -> String) -> String {
    let mut replaced = String::new();
    let mut copied_to = 0;
    for unknown in placeholders_in(text) {
        replaced += &text[copied_to..unknown.span.start];
        replaced += &replacement(&unknown);
        copied_to = unknown.span.end;
    }
    replaced + &text[copied_to..]
}

/// Turns each placeholder for an unknown value in `text` back into readable source, such as
/// `${var.name}` or `$(hostname)`.
pub fn restore_source_code(text: &str) -> String {
    replace(text, |unknown| match unknown.known_at {
        KnownAt::Deploy if unknown.is_directive() => unknown.expression.clone(),
        KnownAt::Deploy => format!("${{{}}}", unknown.expression),
        KnownAt::Boot => unknown.expression.clone(),
    })
}

/// Decodes `text` if it is exactly one placeholder for a value that is filled in later, such as
/// `${var.name}`. Returns `None` if it has none, or has anything else around it.
pub fn sole_placeholder(text: &str) -> Option<Unknown> {
    placeholders_in(text)
        .next()
        .filter(|first| first.span == (0..text.len()))
}

/// Given the placeholder of one Terraform value, such as `var.count`, returns a placeholder for the
/// same code that a document will hold as `spelling` says: in quotes, without them, or as JSON.
/// Returns `None` for any other `text`.
pub fn respelt(text: &str, spelling: Spelling) -> Option<String> {
    let unknown = sole_placeholder(text)?;
    if unknown.kind != UnknownKind::ValueUntilDeploy && !unknown.is_unquoted() {
        return None;
    }

    let kind = match spelling {
        Spelling::Quoted => UnknownKind::ValueUntilDeploy,
        Spelling::Unquoted => UnknownKind::Unquoted,
        Spelling::Json => UnknownKind::Json,
    };
    Some(encode(kind, &unknown.expression))
}

/// Takes the double quotes off each placeholder in a JSON or TOML `document` that stands for a
/// number, a boolean or JSON. The export then has `maxPods = ${var.pods}`, and not a string.
pub fn without_needless_quotes(document: &str) -> String {
    let mut result = String::new();
    let mut copied_to = 0;
    for Unknown { span, .. } in placeholders_in(document).filter(Unknown::is_unquoted) {
        let before = &document[copied_to..span.start];
        let after = &document[span.end..];
        if let Some(before_quote) = before.strip_suffix('"')
            && after.starts_with('"')
        {
            result += before_quote;
            result += &document[span.clone()];
            // The closing quote is skipped.
            copied_to = span.end + 1;
        }
    }
    result + &document[copied_to..]
}

/// Returns all that follows `data.` in the first reference to a data source in Terraform `code`:
/// `data.aws_ami.node.id` gives `aws_ami.node.id`. Returns `None` if there is no such reference.
pub fn data_source_in(code: &str) -> Option<&str> {
    for (start, prefix) in code.match_indices("data.") {
        // `var.metadata.ami` and `local.data.ami` only have these letters in a longer name.
        let is_in_a_longer_name =
            code[..start].ends_with(|c: char| c.is_alphanumeric() || "_-.".contains(c));
        if !is_in_a_longer_name {
            return Some(&code[start + prefix.len()..]);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reference_that_starts_with_data_is_a_data_source() {
        for (code, expected) in [
            ("lower(data.aws_ami.node.id)", Some("aws_ami.node.id)")),
            ("var.metadata.ami", None),
            ("local.data.ami", None),
        ] {
            let unknown = sole_placeholder(&placeholder(KnownAt::Deploy, code)).unwrap();
            assert_eq!(unknown.data_source(), expected, "{code}");
        }
    }

    #[test]
    fn the_kind_of_a_placeholder_comes_from_its_constructor_and_not_its_text() {
        let read = |word: String| placeholders_in(&word).next().unwrap();
        assert!(read(directive_placeholder("%{ if a }b%{ endif }")).is_directive());
        assert!(read(more_items_placeholder("var.groups")).is_more_items());
        assert!(!read(placeholder(KnownAt::Deploy, "%{ if a }")).is_directive());
        assert!(!read(placeholder(KnownAt::Deploy, "more of var.groups")).is_more_items());
    }

    #[test]
    fn nested_placeholders_make_one_alphanumeric_word_that_reveal_decodes() {
        let inner = placeholder(KnownAt::Deploy, "var.é");
        let outer = placeholder(KnownAt::Boot, &format!("$(echo {inner})"));
        assert!(outer.chars().all(|c| c.is_ascii_alphanumeric()) && is_one_placeholder(&outer));
        assert_eq!(
            restore_source_code(&format!("a{outer}Z Unknown0x")),
            "a$(echo ${var.é})Z Unknown0x"
        );
    }
}
