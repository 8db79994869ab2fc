use anyhow::Result;
#[derive(clap::Args, Default)]
pub struct Arguments {}
pub fn run(_: &Arguments) -> Result<super::Outcome> {
    Ok(super::Outcome::Done)
}
