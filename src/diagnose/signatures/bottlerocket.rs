//! The lines that Bottlerocket writes to the console.

use super::*;

#[rustfmt::skip]
pub static ROWS: &[Signature] = &[
    cause(InstanceDetailsFetched, r"Error parsing TOML user data:? ?(?<detail>.*)|TOML data did not contain 'settings' section")
        .says("Bottlerocket cannot read the user data as TOML settings; it may be for another OS, repeat a table, or lack [settings]: ${detail}", "write the user data as TOML under [settings], or switch to an AMI type for the OS that the user data was written for")
        .caught_by(Rule::WrongFormat).suspect_keys(&[Key::Os]).documented_at(BOTTLEROCKET),
    cause(InstanceDetailsFetched, r"Error PATCHing '/settings\?tx=bottlerocket-launch':? ?(?<detail>.*)")
        .says("Bottlerocket refuses one setting, and therefore applies none of the user data: ${detail}", "correct the setting that Bottlerocket's error names; status 500 in that error means a fault in Bottlerocket itself").caught_by(Rule::UnknownKey).suspect_keys(&[Key::Bottlerocket]).documented_at(BOTTLEROCKET),
    cause(InstanceDetailsFetched, r"Timed out retrieving private DNS name from EC2|Setting generator 'pluto .*failed")
        .says("Bottlerocket cannot reach the EC2 API to learn the node's name", "give the subnet a route or a VPC endpoint to EC2; also look for a wrong settings.aws.region, or a FIPS image in a region with no FIPS endpoint")
        .documented_at("https://github.com/bottlerocket-os/bottlerocket/issues/4779"),
    cause(ConfigFilesWritten, r"missing field .source.")
        .says("a bootstrap container has no `source`, which this release of Bottlerocket needs", "use a newer AMI, or set the container's `source` to an image").caught_by(Rule::AmiTooOld).documented_at(BOTTLEROCKET),
    cause(Bootstrapped, r"Container boot\.\S+ exited with non-zero status|Bootstrap command '.*' failed|Failed to start .*(bootstrap container|Bootstrap Commands)")
        .says("an essential bootstrap container or command failed, which stops the boot", "fix the script of the bootstrap container or command, and check that any image it uses can be pulled; to let the boot continue after a failure, set essential = false")
        .harmless_if(&[NothingDependsOnIt]).harmless_message("a bootstrap container or command failed, but the logs do not show that the failure stopped the boot").suspect_keys(&[Key::Bottlerocket]).documented_at(BOTTLEROCKET),
    cause(Registered, r"userdata configuration system was skipped").role(SignatureRole::ErrorLine)
        .says("Bottlerocket skipped the user data. That is normal after a reboot; on a first boot it means that the AMI was copied from a node that had already booted", "check where the AMI comes from; you can reuse a snapshot of a booted node's data volume, but not of its OS volume")
        .documented_at("https://github.com/bottlerocket-os/bottlerocket/issues/4586"),
    harmless(r"Failed to start .*Send a Metricdog Ping", "only Bottlerocket's telemetry failed, because the subnet has no internet access", "https://github.com/bottlerocket-os/bottlerocket/issues/4363"),
];
