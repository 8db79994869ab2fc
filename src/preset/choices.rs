//! These are the values of the fields that take one of a few words.

use crate::finding::choices;

choices! {
    #[derive(Default)]
    pub enum Signals {
        #[default]
        All = "all", "All nodes", "The stack waits for the desired number of nodes.";
        MinCapacity = "min-capacity", "The minimum", "The stack waits for the minimum number of nodes.";
        None = "none", "No node", "Nodes send no signal, and the stack does not wait.";
    }
}

choices! {
    #[derive(Default)]
    pub enum Update {
        #[default]
        Rolling = "rolling", "Rolling", "Nodes are replaced batch by batch.";
        Replacing = "replacing", "Replacing", "A new group is created. The old one is deleted once the new nodes join.";
        InstanceRefresh = "instance-refresh", "Instance refresh", "Auto Scaling replaces the nodes, without waiting for signals.";
        None = "none", "Nothing", "Only new nodes get the change.";
    }
}

choices! {
    #[derive(Default)]
    pub enum Console {
        #[default]
        Status = "status", "Status", "The console shows which script failed, and its exit status.";
        Line = "line", "Line", "The console also shows the number of the line that failed.";
        Tail = "tail", "Tail", "The console also shows the last 20 lines of output, with any secrets in them.";
    }
}

choices! {
    #[derive(Default)]
    pub enum JoinTest {
        #[default]
        Registered = "registered", "Registered", "The node has registered with the API server.";
        Ready = "ready", "Ready", "The node is Ready, which needs the CNI plugin to be running.";
    }
}

choices! {
    pub enum IpFamily {
        Ipv4 = "ipv4", "IPv4", "Pods and services have IPv4 addresses.";
        Ipv6 = "ipv6", "IPv6", "Pods and services have IPv6 addresses. Windows does not support this.";
    }
}

choices! {
    #[derive(Default)]
    pub enum CapacityType {
        #[default]
        OnDemand = "on-demand", "On-demand", "Instances run until you terminate them.";
        Spot = "spot", "Spot", "Cheaper, but AWS can reclaim a node at two minutes' notice. List several types.";
    }
}

choices! {
    pub enum LocalStorage {
        Raid0 = "raid0", "RAID 0", "The disks form one striped array for the kubelet and containerd.";
        Raid10 = "raid10", "RAID 10", "The disks form a striped and mirrored array, which needs four disks.";
        Mount = "mount", "Mount", "Each disk is mounted separately, for local volumes.";
    }
}
