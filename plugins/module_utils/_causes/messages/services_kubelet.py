"""Why the kubelet doesn't start, or says that its node isn't Ready."""

from __future__ import annotations

from ..._core.codes import Code
from ..pattern import Pattern
from .runtime_remedies import LIST_PODS

PATTERNS: tuple[Pattern, ...] = (
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"[Rr]unning with swap on is not supported",
        "the kubelet refuses to start while swap is on, as it is again after a reboot",
        "Run `swapoff -a` on the node and remove the swap from /etc/fstab, or set `failSwapOn: false` in the"
        " kubelet's config.",
        "kubernetes pkg/kubelet/cm/container_manager_linux.go",
        "failed to run Kubelet: running with swap on is not supported, please disable swap or set --fail-swap-on flag"
        " to false",
        '"Swap is on" /proc/swaps contents=<',
    ),
    Pattern(
        Code.CGROUP_DRIVER_MISMATCH,
        r"kubelet cgroup driver: .{1,20} is different from docker cgroup driver",
        "the kubelet and Docker use different cgroup drivers, as when daemon.json was replaced to add the nvidia"
        " runtime",
        'Put `"exec-opts": ["native.cgroupdriver=systemd"]` back in /etc/docker/daemon.json, or whichever the'
        " kubelet has, and restart Docker.",
        "kubernetes pkg/kubelet/dockershim/docker_service.go",
        'misconfiguration: kubelet cgroup driver: "systemd" is different from docker cgroup driver: "cgroupfs"',
        "Setting cgroupDriver to systemd",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"kubelet is configured to not run on a host using cgroup v1",
        "the kubelet refuses to run on cgroup v1",
        "Boot the node with `systemd.unified_cgroup_hierarchy=1`, or set `failCgroupV1: false` in the kubelet's"
        " config.",
        "kubernetes pkg/kubelet/apis/config/validation",
        "kubelet is configured to not run on a host using cgroup v1",
        "cgroup v1 support is in maintenance mode, please migrate to cgroup v2",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"bootstrap client certificate in \S{1,200} is expired",
        "the kubelet's client certificate has expired, so it can't log in to the API server",
        "Check `date` on the node. If that is right, join the node again with the output of `kubeadm token create"
        " --print-join-command`.",
        "kubernetes pkg/kubelet/certificate/bootstrap/bootstrap.go",
        "part of the existing bootstrap client certificate in /etc/kubernetes/kubelet.conf is expired: 2026-03-01",
        "Certificate expiration is 2027-03-01",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"failed to load [Kk]ubelet config file.{0,400}no such file",
        "the kubelet has no config file, as the node hasn't joined a cluster or was reset",
        "Join the node with the output of `kubeadm token create --print-join-command`. On a node of K3s, RKE2,"
        " MicroK8s or k0s, disable this stray kubelet.",
        "kubernetes cmd/kubelet/app/server.go",
        "failed to load kubelet config file, path: /var/lib/kubelet/config.yaml, error: open: no such file or"
        " directory",
        "Flag --cgroup-driver has been deprecated, This parameter should be set via the config file",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"failed to load Kubelet config file (?P<path>\S{1,200}), error failed to decode",
        "the kubelet's config file {path} doesn't parse",
        "Correct {path} on the node, and run `systemctl restart kubelet`. The evidence has the parser's error.",
        "kubernetes cmd/kubelet/app/server.go",
        "failed to load Kubelet config file /var/lib/kubelet/config.yaml, error failed to decode: couldn't get"
        " version/kind",
        "failed to load Kubelet config file /var/lib/kubelet/config.yaml, error failed to read kubelet config file",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"failed to parse kubelet flag: unknown flag: (?P<flag>--[\w-]{1,60})",
        "the kubelet is given {flag}, which this version doesn't have",
        "Remove it from the file that `grep -rl -e {flag} /var/lib/kubelet/kubeadm-flags.env /etc/default"
        " /etc/sysconfig /etc/systemd/system` finds, and restart the kubelet.",
        "kubernetes cmd/kubelet/app/server.go",
        "failed to parse kubelet flag: unknown flag: --container-runtime",
        "Flag --container-runtime-endpoint has been deprecated",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"[Pp]lease drain this node and delete the (?P<manager>CPU|memory) manager checkpoint file",
        "the checkpoint of the kubelet's {manager} manager no longer fits its policy or the node's hardware",
        "Drain the node, delete the file that the message names (/var/lib/kubelet/cpu_manager_state or"
        " memory_manager_state), and run `systemctl restart kubelet`.",
        "kubernetes pkg/kubelet/cm/cpumanager/state/state_checkpoint.go",
        "could not restore state from checkpoint, please drain this node and delete the CPU manager checkpoint file",
        '"Initialized new in-memory state store"',
    ),
    Pattern(
        Code.DEVICE_PLUGIN_STUCK,
        r"failing to read checkpoint file.{0,200}(?:checkpoint is corrupted|unexpected end of JSON|cannot unmarshal|invalid character)",
        "the checkpoint of the kubelet's device manager is damaged, so it has forgotten which pod has which GPU",
        "Drain the node, and run `rm /var/lib/kubelet/device-plugins/kubelet_internal_checkpoint` and `systemctl"
        " restart kubelet` on it.",
        "kubernetes pkg/kubelet/cm/devicemanager/manager.go",
        '"Continue after failing to read checkpoint file. Device allocation info may NOT be up-to-date"'
        ' err="checkpoint is corrupted"',
        '"Failed to read data from checkpoint" checkpoint="kubelet_internal_checkpoint" err="checkpoint is not found"',
        is_symptom=True,
    ),
    Pattern(
        Code.INOTIFY_EXHAUSTED,
        r"inotify_add_watch \S{1,300}: no space left on device",
        "the node has no inotify watch left",
        "Run `sysctl -w fs.inotify.max_user_watches=1048576` on the node, and keep the setting in /etc/sysctl.d.",
        "cadvisor container/raw/watcher.go",
        "Failed to start cAdvisor: inotify_add_watch /sys/fs/cgroup/kubepods.slice: no space left on device",
        "write /var/log/pods/0.log: no space left on device",
    ),
    Pattern(
        Code.INOTIFY_EXHAUSTED,
        r"(?:inotify_init1?|fsnotify watcher|error creating (?:fsnotify )?watcher): too many open files",
        "the node has no inotify instance left",
        "Run `sysctl -w fs.inotify.max_user_instances=8192` on the node, and keep the setting in /etc/sysctl.d.",
        "cadvisor container/raw/watcher.go; containerd internal/cri/server/cni_conf_syncer.go",
        "failed to create cni conf monitor for default: failed to create fsnotify watcher: too many open files",
        "accept unix /run/containerd/containerd.sock: accept4: too many open files",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"unknown service runtime\.v1alpha2\.",
        "the kubelet or crictl speaks only CRI v1alpha2, which containerd 2 has dropped, or containerd's CRI plugin"
        " is off",
        "Check that `ctr plugins ls | grep cri` says ok on the node. If it does, upgrade the kubelet and crictl.",
        "grpc-go server.go",
        "rpc error: code = Unimplemented desc = unknown service runtime.v1alpha2.RuntimeService",
        "Connected to runtime.v1alpha2.RuntimeService",
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"unknown service runtime\.v1\.(?:Runtime|Image)Service|CRI v1 runtime API is not implemented",
        "containerd runs without its CRI plugin: disabled_plugins lists it, as in Docker's package, or an error in"
        " its config kept it from loading",
        "Run `grep disabled_plugins /etc/containerd/config.toml` and `journalctl -u containerd | grep 'failed to load"
        " plugin'` on the node. Correct the config, and restart containerd.",
        "kubernetes staging/src/k8s.io/cri-client/pkg/remote_runtime.go",
        "validate CRI v1 runtime API: rpc error: code = Unimplemented desc = unknown service runtime.v1.RuntimeService",
        "rpc error: code = Unimplemented desc = unknown method RuntimeConfig for service runtime.v1.RuntimeService",
        is_symptom=True,
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"container runtime is down|validate service connection: .{0,500}(?:no such file or directory|connection refused)"
        r"|while dialing:? dial unix \S{0,100}(?:containerd|crio|cri-dockerd)\.sock: connect: (?:connection refused|no such file)",
        "the kubelet can't reach the container runtime, which is stopped or fails to start, as after a bad edit of"
        " its config",
        "Read `journalctl -u containerd -u crio -n 50` on the node. If it began with the toolkit's pod, suspect"
        " 99-nvidia.toml in /etc/containerd/conf.d, and add RUNTIME_CONFIG_SOURCE=file to toolkit.env.",
        "kubernetes pkg/kubelet/runtime.go",
        '"Skipping pod synchronization" err="container runtime is down"',
        '"Skipping pod synchronization" err="container runtime status check may not have completed yet"',
        is_symptom=True,
    ),
    Pattern(
        Code.RUNTIME_NOT_ANSWERING,
        r"PLEG is not healthy: pleg was last seen active",
        "the container runtime takes minutes to list its containers (PLEG): it is overloaded, or a container hangs in"
        " the kernel, as on a failed GPU",
        "Run `time crictl ps` on the node, and look for stuck processes with `ps -eo stat,pid,wchan,cmd | grep ^D`.",
        "kubernetes pkg/kubelet/pleg/generic.go",
        "PLEG is not healthy: pleg was last seen active 3m10s ago; threshold is 3m0s",
        "PLEG is not healthy: pleg has yet to be successful",
        is_symptom=True,
    ),
    Pattern(
        Code.CLUSTER_NETWORK_FAILED,
        r"NetworkPluginNotReady",
        "the runtime has no CNI config: the network plugin's pod isn't running, or containerd's config has lost its"
        " CNI paths",
        f"Check the network plugin's pod in {LIST_PODS}. On K3s and RKE2, look for a config.toml.tmpl that displaces"
        " the distribution's settings.",
        "containerd internal/cri/server/status.go",
        "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady message:cni plugin not"
        " initialized",
        "failed to load cni during init, please check CRI plugin status before setting up network for pods",
        is_symptom=True,
    ),
    Pattern(
        Code.NODE_NOT_READY,
        r"Kubelet stopped posting node status",
        "the kubelet no longer reports to the API server: the node is off or cut off, or its kubelet or container"
        " runtime has stopped",
        "Read `journalctl -u kubelet -u containerd -n 50` on the node, or the unit of its distribution.",
        "kubernetes pkg/controller/nodelifecycle",
        "Kubelet stopped posting node status.",
        "kubelet is posting ready status",
        is_symptom=True,
    ),
    Pattern(
        Code.NODE_SERVICE_FAILED,
        r"checkpoint dra_manager_state: checkpoint is corrupted",
        "the kubelet can't read its DRA checkpoint, as after an upgrade that changed the format",
        "On the node, run `mv /var/lib/kubelet/dra_manager_state /root/` and `systemctl restart kubelet`. It"
        " forgets which claims are prepared, so recreate the pods that have one.",
        origin="kubernetes pkg/kubelet/cm/dra/state",
        example="failed to get checkpoint dra_manager_state: checkpoint is corrupted",
        near_miss="restored checkpoint dra_manager_state",
    ),
)
