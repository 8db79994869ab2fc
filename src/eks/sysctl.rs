//! The sysctls that the kubelet insists on.

use crate::finding::{Finding, Rule};

/// A sysctl whose value the kubelet checks when it starts. The AMIs set `protectKernelDefaults`, so
/// the kubelet exits if the value is wrong, and does not correct it.
#[derive(Clone, Copy)]
pub struct ProtectedSysctl {
    name: &'static str,
    required: &'static str,
}

/// These come from `setupKernelTunables` in Kubernetes'
/// `pkg/kubelet/cm/container_manager_linux.go`.
#[rustfmt::skip]
const PROTECTED: [ProtectedSysctl; 6] = [
    ProtectedSysctl { name: "vm.overcommit_memory", required: "1" },
    ProtectedSysctl { name: "vm.panic_on_oom", required: "0" },
    ProtectedSysctl { name: "kernel.panic", required: "10" },
    ProtectedSysctl { name: "kernel.panic_on_oops", required: "1" },
    ProtectedSysctl { name: "kernel.keys.root_maxkeys", required: "1000000" },
    ProtectedSysctl { name: "kernel.keys.root_maxbytes", required: "25000000" },
];

impl ProtectedSysctl {
    /// Returns the protected sysctl called `name`, if the kubelet refuses this `value` for it.
    pub fn violated_by(name: &str, value: &str) -> Option<Self> {
        // sysctl takes `vm/panic_on_oom` for `vm.panic_on_oom`.
        let name = name.replace('/', ".");
        PROTECTED
            .into_iter()
            .find(|sysctl| sysctl.name == name && sysctl.required != value)
    }

    /// Returns the error for a change that takes effect before the kubelet first starts.
    pub fn error_for_change_before_join(self) -> Finding {
        let Self { name, required } = self;
        let message =
            format!("the kubelet exits unless {name} is {required}, so the node never joins");
        Finding::error(Rule::HostDamage, message).help(self.advice())
    }

    /// Returns the warning for a change that takes effect once the kubelet is running.
    pub fn warning_for_change_after_join(self) -> Finding {
        let Self { name, required } = self;
        let message = format!(
            "the kubelet does not start unless {name} is {required}, so the node can join but may fail when it or its kubelet restarts"
        );
        Finding::warning(Rule::HostDamage, message).help(self.advice())
    }

    fn advice(self) -> String {
        let Self { name, required } = self;
        format!("do not change {name}, which the AMI sets to {required}")
    }
}
