//! These are the values of the fields that take one of a few words.

use crate::finding::choices;

choices! {
    #[derive(Default)]
    pub enum Signals {
        #[default]
        All = "all", "All nodes", "The desired size.";
        MinCapacity = "min-capacity", "The minimum", "The minimum size.";
        None = "none", "No node", "Nodes send no signal, and the stack does not wait.";
    }
}

choices! {
    #[derive(Default)]
    pub enum Update {
        #[default]
        Rolling = "rolling", "Rolling", "Nodes are replaced batch by batch.";
        Replacing = "replacing", "Replacing", "A second group is made, and the first goes once that has joined.";
        InstanceRefresh = "instance-refresh", "Instance refresh", "Auto Scaling replaces them, without waiting for signals.";
        None = "none", "Nothing", "Only new nodes get the change.";
    }
}

choices! {
    #[derive(Default)]
    pub enum Console {
        #[default]
        Status = "status", "Status", "The stage that failed, and its exit status.";
        Line = "line", "Line", "Also the number of the line that failed.";
        Tail = "tail", "Tail", "Also the last 20 lines of output, with any secret that is in them.";
    }
}

choices! {
    #[derive(Default)]
    pub enum JoinTest {
        #[default]
        Registered = "registered", "Registered", "The API server knows the node.";
        Ready = "ready", "Ready", "The node is Ready too, which needs the CNI to be up.";
    }
}

choices! {
    pub enum IpFamily {
        Ipv4 = "ipv4", "IPv4", "Pods and services have IPv4 addresses.";
        Ipv6 = "ipv6", "IPv6", "Pods and services have IPv6 addresses. Not on Windows.";
    }
}

choices! {
    #[derive(Default)]
    pub enum CapacityType {
        #[default]
        OnDemand = "on-demand", "On-demand", "Instances stay until you end them.";
        Spot = "spot", "Spot", "Cheaper, and reclaimed at two minutes' notice. List several instance types.";
    }
}

choices! {
    pub enum LocalStorage {
        Raid0 = "raid0", "RAID 0", "One striped array for the kubelet and containerd.";
        Raid10 = "raid10", "RAID 10", "Striped and mirrored. It needs four disks.";
        Mount = "mount", "Mount", "Each disk mounted by itself, for local volumes.";
    }
}
