use proptest::prelude::*;

use super::*;
use crate::syntax::encoding::{base64, base64_lines};

const SECRET: &str = "Zq7hunterX9pw";

/// Each of these forms is reported and masked. `@` stands for the secret.
const REPORTED: &[&str] = &[
    "export DB_PASSWORD='@'",
    "TOKEN=@ run",
    "login --password @ x",
    "login --password=@ x",
    "login --password \\\n  @",
    r#"argv = ["a", "--token", "@"]"#,
    r#"["a","--token","@"]"#,
    "argv = [\n  '--token',\n  '@',\n]",
    "args:\n  - --token\n  - @\n",
    r#"{"apiKey": "@"}"#,
    r#"{"apiKey":"@"}"#,
    r#"json = { password = "@" }"#,
    r#""{\"password\": \"@\"}""#,
    "a:\n  password: @\n  b: c",
    "- token: @ # for now",
    "a: {password: @, b: c}",
    "password:\n  @\nb: c",
    "password: |\n  @\nb: c",
    "\"password\":\n  \"@\"",
    "password = '''\n@'''",
    "- name: DB_PASSWORD\n  value: @",
    "curl -fsS -u bob:@ https://example.com",
    "curl \\\n  --user='bob:@' https://example.com",
    r#"argv = ["curl", "-u", "bob:@"]"#,
    "curl -H 'Authorization: Bearer @' https://example.com",
    r#"-Headers (Authorization = "Basic @")"#,
    r#"curl -H "X-Api-Key: @" https://example.com"#,
    "docker login -u bob -p @ example.com",
    "echo 'bob:@' | chpasswd",
    "echo -n @ | docker login --password-stdin",
    "$p = ConvertTo-SecureString '@' -AsPlainText",
    "[Environment]::SetEnvironmentVariable('API_TOKEN', '@', 'Machine')",
    "Join-Thing -Password '@'",
    "mysql -u root -p@ db",
    "/usr/bin/mysqldump -p'@' db | gzip",
    "commands.pre = \"mariadb -p@\"",
    "ROWS=$(mysql -p\"@\" -e 'select 1')",
    "- mysqladmin \\\n  -p@ ping",
    r#"argv = ["mysql", "-p@"]"#,
    "sshpass -p@ ssh host",
    "ExecStart=sshpass -p @ ssh host",
    "ExecStartPre=-mysql -p@ app",
    "ExecStart=curl -u ops:@ https://example.com",
    "docker login -u bob -p@ example.com",
    "7z x -p@ agent.7z",
    "mongosh -u bob -p @",
    "redis-cli -h cache -a @ ping",
    "sqlcmd.exe -U sa -P '@'",
    "unzip -P @ agent.zip",
    "ldapsearch -D cn=bob -w @",
    "keytool -importcert -storepass @",
    "openssl pkcs12 -passin pass:@",
    "aws configure set aws_secret_access_key @",
    "aws configure set --profile ci aws_session_token '@'",
    "aws configure set profile.ci.aws_secret_access_key @ --profile ci",
    r#"pre="aws configure set aws_session_token @\ndate""#,
    "npm config set //example.com/:_authToken @",
    r#"commands.pre="sshpass -p @ ssh host""#,
    r#"commands.pre='curl -u bob:@ https://example.com'"#,
    r#"commands.pre="echo root:@ | chpasswd""#,
    r#"commands={pre="echo root:@|/usr/sbin/chpasswd",post="date"}"#,
    r#"pre = "date\necho root:@ | chpasswd\ndate""#,
    r#"pre = "date\nsshpass -p @ ssh host""#,
    r#"pre = "cd /srv\nmysql -p@ db""#,
    r#"pre="ConvertTo-SecureString '@' -AsPlainText""#,
];

/// Each of these forms is masked, and need not be reported. `@` stands for the secret.
const ONLY_MASKED: &[&str] = &[
    "DB_PASS=@",
    "register -ActivationCode @",
    "server-key = \"@\"",
    "tool -u bob:@",
    "password = \"%@\"",
    "password = \"a\\\"@\"",
    "SECRET=/@",
    "env 'PASSWORD=two words @' run",
    r"env $'PASSWORD\x3d\xc3\xa9 @' run",
    "run '$env:PASSWORD = ''@'''",
    "& ''register'' ''--token'' ''@''",
    r"PASSWORD='it'\''s @'",
    r"PASSWORD=$'\xc3\xa9@'",
    "$env:PASSWORD = 'it''s @'",
    "PASSWORD=@${suffix}",
    "password: two words @",
    "mysql -p'two words @' db",
    "redis-cli -a \"a;b @\" ping",
    "sudo -E mysql -p@",
];

#[test]
fn a_secret_is_reported_and_masked_in_each_known_form() {
    // Each form is a command or a setting with `@` where the secret goes.
    for form in REPORTED {
        let text = form.replace('@', SECRET);
        let reported: Vec<_> = find(&text)
            .into_iter()
            .map(|secret| &text[secret.span])
            .collect();
        assert_eq!(reported, [SECRET], "{text}");
        assert_eq!(mask(&text), form.replace('@', &"*".repeat(SECRET.len())));
    }
}

#[test]
fn a_secret_on_a_continued_line_is_masked_with_either_line_end() {
    for line_end in ["\n", "\r\n"] {
        for (start, rest) in [
            ("docker login --password \\", "  "),
            ("Connect-Agent -Password `", "  "),
            ("mysql -u admin \\", "  -p"),
        ] {
            let text = format!("{start}{line_end}{rest}{SECRET}{line_end}");
            assert!(!mask(&text).contains(SECRET), "{text:?}");
        }
    }
}

#[test]
fn a_possible_secret_is_masked() {
    // Each form has `@` where the secret goes, and "hunter" is the middle of `SECRET`.
    for text in ONLY_MASKED.iter().map(|form| form.replace('@', SECRET)) {
        assert!(!mask(&text).contains("hunter"), "{text}");
    }
}

#[test]
fn keys_tokens_and_url_passwords_are_reported_and_masked_byte_for_byte() {
    for (text, masked) in [
        ("id AKIAIOSFODNN7EXAMPLE.", "id AKIA****************."),
        ("PASSWORD='é unter2'", "PASSWORD='*********'"),
        (
            "curl http://bob:pw@proxy:3128",
            "curl http://bob:**@proxy:3128",
        ),
        ("x eyJhbGc.eyJzdWI.c2ln y", "x eyJhbGc.************ y"),
        (r#"{"auth": "Ym9iOnB3"}"#, r#"{"auth": "********"}"#),
        (
            "-----BEGIN RSA PRIVATE KEY-----\nDEK-Info: a\nMIIEowIBAA\n-----END RSA PRIVATE KEY-----",
            "-----BEGIN RSA PRIVATE KEY-----\n***********\n**********\n-----END RSA PRIVATE KEY-----",
        ),
    ] {
        assert_eq!(find(text).len(), 1, "{text}");
        assert_eq!(mask(text), masked);
    }
}

#[test]
fn base64_is_masked_only_with_a_secret_in_it() {
    let script = format!("{}TOKEN={SECRET}\n", "echo one more line\n".repeat(9));
    let wrapped = base64_lines(script.as_bytes());
    let utf16: Vec<_> = script.encode_utf16().flat_map(u16::to_le_bytes).collect();

    for encoded in [
        base64(&script),
        base64(format!("user-data = \"{}\"", base64(&script))),
        base64(utf16),
        wrapped.replace('\n', "\n    "),
        wrapped,
    ] {
        let masked = mask(&format!("\"{encoded}\""));
        assert!(!masked.contains(char::is_alphanumeric), "{masked}");
    }

    let harmless = base64_lines("echo one more line\n".repeat(9).as_bytes());
    assert_eq!(mask(&harmless), harmless);
}

#[test]
fn references_to_secrets_and_harmless_lookalikes_are_not_masked() {
    for text in [
        "TOKEN=$(curl -X PUT http://169.254.169.254/latest/api/token)",
        "curl -H \"X-aws-ec2-metadata-token: $TOKEN\"",
        "curl -H \"Authorization: Bearer ${TOKEN}\" -u \"bob:$PASSWORD\"",
        "aws ecr get-login-password | login --password-stdin",
        "echo \"$PASSWORD\" | docker login -u AWS --password-stdin",
        "PASSWORD=\"${1}\" TOKEN_FILE=abcdefgh SECRET=/run/secret",
        "PASSWORD=\"\" OTHER=\"abcdef\" TOKEN= command",
        "TOKEN=\ncommand",
        "password = '' # none yet",
        "http_tokens = \"required\"\nhttp_token = \"required\"",
        "API_TOKEN = { ssm = \"/fleet/token\" }",
        "token = \"https://example.com/token\"",
        "echo 'ops ALL=(ALL) NOPASSWD:ALL'",
        "echo 'ops ALL=(ALL) NOPASSWD: ALL'",
        "lock_passwd: false\nsecret:\n  secretName: registry\ntoken:\nnext: value",
        "docker run -u 1000:1000 -p 8080:80 image; date -u +%H:%M",
        r#"data "aws_ecrpublic_authorization_token" "token" {}"#,
        "mysql -u root -p inventory; mkdir -pv /srv/a",
        "mysql -p\"$PASSWORD\" -P3306 --protocol=tcp; mysql -p$PASSWORD; mysql -p\\${PASSWORD}",
        "find /var/lib/mysql -print",
        "docker run --name mysql -p3306:3306 mysql",
        "aws configure set aws_secret_access_key \"$KEY\"; aws configure set region eu-west-1",
        "aws configure get aws_secret_access_key --profile ci",
        "openssl rsa -passin env:PASSPHRASE",
        "- key: dedicated\n  value: gpu",
        "a request with no token: the service refuses it, and --token has no value",
        "ssh-ed25519 AAAAC3NzaASIA1lZDI1NTE5AAAAIOMQQNKVZRM0SDG6 ops@example.com",
    ] {
        assert_eq!(mask(text), text);
    }
}

#[test]
fn the_name_of_a_secret_is_not_reported() {
    for text in [
        "SECRET=prod/db/password",
        "imagePullSecret: registry-login",
        "password: !Ref DatabasePassword",
        "token = fetch_token()",
        "token = response.text",
        "docker run --user nobody:nogroup image",
        "find / -user mysql -printf x",
        "echo Enter the password: please",
    ] {
        assert!(find(text).is_empty(), "{text}");
    }
}

#[test]
fn masking_a_long_line_of_secret_names_finishes_and_keeps_its_length() {
    // A search that rescanned the line for each name would make this test very slow.
    for piece in [
        "token=",
        "key=",
        "token:\"",
        "ghp_",
        ".eyJ",
        "token=/",
        "{token: ",
        "token=\"$",
    ] {
        assert_eq!(mask(&piece.repeat(20_000)).len(), piece.len() * 20_000);
    }
}

proptest! {
    /// Masking must not panic on any text, and must keep byte offsets and line breaks where they
    /// are.
    #[test]
    fn masking_keeps_every_line_and_its_length(
        text in r#"(token|password|key|--token|-u|-p|login|mysql|mongo|curl|echo|value|chpasswd|Zq7hunterX9pw|[ \n\r:=,|>{}$"'\\é\u{a0}-]){0,24}"#,
    ) {
        let masked = mask(&text);
        prop_assert!(masked.split('\n').map(str::len).eq(text.split('\n').map(str::len)));
        for secret in find(&text) {
            prop_assert!(masked[secret.span].chars().all(|c| c == '*' || c == '\n'));
        }
    }
}
