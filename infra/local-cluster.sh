#!/usr/bin/env bash
# Real single-node Kubernetes clusters without Docker or a registry. Needs root and cgroup v1.
#
#   up NAME INDEX             start a cluster; INDEX (1-99) picks its addresses:
#                             node 10.200.INDEX.1, pods 10.201.INDEX.0/24, services 10.202.INDEX.0/24
#   link A B                  join two clusters' node addresses with a veth pair
#   image NAME TAG BINARY...  import an image holding these programs (in /bin) and their libraries
#   exec NAME -- CMD...       run a command on the node, with KUBECONFIG set
#   down NAME                 stop the cluster and delete its state
#
# Each cluster has its own network, mount, PID and cgroup namespaces, and no route out.
#
# CLUSTER_STATE_DIR, CLUSTER_TOOL_DIR, CLUSTER_CNI_DIR: see below. CLUSTER_PROXY_MODE: iptables or nftables.
#
# scripts/install-tools.sh installs what it runs.
set -euo pipefail

STATE=$(realpath -m "${CLUSTER_STATE_DIR:-/tmp/local-cluster}") # not under /run, /var/lib or /var/log
SELF=$(realpath "$0")
TOOLS=$(realpath -m "${CLUSTER_TOOL_DIR:-${SELF%/*}/../.tools/bin}")
CNI=${CLUSTER_CNI_DIR:-/usr/lib/cni}
export PATH=$TOOLS:$PATH:/usr/sbin:/sbin

die() { echo "error: $*" >&2; exit 1; }

use() {
  [[ ${1:-} =~ ^[a-z][a-z0-9-]{0,11}$ ]] || die "a cluster name is 1-12 of a-z, 0-9 and -"
  name=$1 dir=$STATE/$1
}

# Prints the PID of the node's init, after checking that the number has not been reused.
node_pid() {
  local pid
  pid=$(cat "$STATE/$1/pid" 2>/dev/null) || pid=none
  grep -qzxF "$STATE/$1" "/proc/$pid/cmdline" 2>/dev/null || die "cluster $1 is not running"
  echo "$pid"
}

on_node() {
  local pid
  pid=$(node_pid "$name") || exit
  nsenter -t "$pid" -n -m -p -u env -C "$PWD" KUBECONFIG="$dir/kubeconfig" KUBECACHEDIR="$dir/cache" "$@"
}

await() {
  local end=$((SECONDS + 120))
  until "$@" &>/dev/null; do
    ((SECONDS < end)) || die "timed out on '$*'; see $dir/log"
    sleep 0.5
  done
}

configure() {
  local ip=10.200.$1.1 token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >tokens.csv
  local new=(openssl req -x509 -days 30 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256)
  "${new[@]}" -subj "/CN=$name-ca" -keyout ca.key -out ca.crt 2>/dev/null
  # Also the API server's client certificate towards the kubelet, for logs and exec.
  "${new[@]}" -subj /O=system:masters/CN=apiserver -keyout api.key -out api.crt -CA ca.crt -CAkey ca.key \
    -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
    -addext "subjectAltName=IP:$ip,IP:10.202.$1.1,DNS:kubernetes.default.svc" 2>/dev/null
  openssl genrsa -out sa.key 2048 2>/dev/null

  cat >kubeconfig <<END
apiVersion: v1
kind: Config
clusters: [{name: $name, cluster: {server: "https://$ip:6443", certificate-authority-data: $(base64 -w0 ca.crt)}}]
users: [{name: $name, user: {token: "$token"}}]
contexts: [{name: $name, context: {cluster: $name, user: $name}}]
current-context: $name
END
  chmod 600 kubeconfig

  cat >containerd.toml <<END
version = 2
disabled_plugins = ["io.containerd.internal.v1.opt"] # would create /opt/containerd
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "pause:local"
restrict_oom_score_adj = true # lowering the score needs CAP_SYS_RESOURCE
cni = { bin_dir = "$CNI", conf_dir = "$dir/cni" }
END

  cat >cni/10-pods.conflist <<END
{"cniVersion": "1.0.0", "name": "pods", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isDefaultGateway": true, "ipMasq": true, "hairpinMode": true,
   "ipam": {"type": "host-local", "subnet": "10.201.$1.0/24"}},
  {"type": "portmap", "capabilities": {"portMappings": true}}]}
END

  cat >kubelet.yaml <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
authentication: {x509: {clientCAFile: $dir/ca.crt}}
cgroupDriver: cgroupfs             # no systemd on the node
protectKernelDefaults: true        # exit rather than write a machine-wide sysctl
oomScoreAdj: 0                     # lowering it needs CAP_SYS_RESOURCE
failSwapOn: false
clusterDNS: [$ip]
clusterDomain: cluster.local
resolvConf: ""                     # the machine's resolver is out of reach
volumePluginDir: $dir/volume-plugins
imageGCHighThresholdPercent: 100   # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi} # drops the disk thresholds: the disk is shared
END

  cat >Corefile <<END
cluster.local in-addr.arpa {
  bind $ip
  errors
  kubernetes cluster.local in-addr.arpa {
    kubeconfig $dir/kubeconfig $name
  }
}
END
}

# Runs inside the new namespaces, under the node's init.
boot() {
  dir=$1 name=${1##*/}
  local index=$2 ip=10.200.$2.1 controller setting
  cd "$dir"
  hostname "$name"

  # Private copies of the paths that the kubelet, containerd and CNI hard-code.
  mount -n -t tmpfs tmpfs /run # -n: leaves no /run/mount behind on the machine
  mount --bind lib /var/lib
  mount --bind log /var/log

  # /sys is read-only, and each cgroup mount is rooted at this cluster's own subtree.
  umount -l /sys
  mount -t sysfs -o ro sysfs /sys
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r controller _; do
    mkdir "/sys/fs/cgroup/${controller#name=}"
    mount -t cgroup -o "$controller" cgroup "/sys/fs/cgroup/${controller#name=}"
  done <cgroups

  # Only the per-namespace net.* sysctls stay writable. The kubelet insists on six
  # machine-wide ones, so it is shown plain files that already hold its values.
  mount --bind /proc/sys/net /proc/sys/net
  mount --rbind /proc/sys /proc/sys
  mount -o remount,bind,ro /proc/sys
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    echo "${setting#*=}" >"/run/${setting//\//.}"
    mount --bind "/run/${setting//\//.}" "/proc/sys/${setting%=*}"
  done
  mount --make-rshared / # for volume mounts; unshare has already cut the link to the machine

  # An empty bridge holds the node address, as not every kernel has dummy devices.
  ip link set lo up
  ip link add node0 up type bridge
  ip addr add "$ip/32" dev node0
  ip route add "10.202.$index.0/24" dev node0 # the node needs a route before a service is translated
  sysctl -qw net.ipv4.ip_forward=1 net.bridge.bridge-nf-call-iptables=1

  # A real cluster has these on other machines or on reserved cores, so here they give way to pods.
  start() { nice -n 15 "$@" &>"log/$1.log" & }
  start containerd --config containerd.toml
  start etcd --data-dir etcd --unsafe-no-fsync # throwaway data
  start kube-apiserver --etcd-servers http://127.0.0.1:2379 \
    --advertise-address "$ip" --service-cluster-ip-range "10.202.$index.0/24" \
    --tls-cert-file api.crt --tls-private-key-file api.key \
    --token-auth-file tokens.csv --authorization-mode RBAC \
    --service-account-issuer https://kubernetes.default.svc \
    --service-account-key-file sa.key --service-account-signing-key-file sa.key \
    --kubelet-client-certificate api.crt --kubelet-client-key api.key \
    --kubelet-preferred-address-types InternalIP # the node's name does not resolve
  await kubectl --kubeconfig kubeconfig --cache-dir cache get --raw /readyz
  start kube-controller-manager --kubeconfig kubeconfig --leader-elect=false --secure-port 0 \
    --root-ca-file ca.crt --service-account-private-key-file sa.key \
    --flex-volume-plugin-dir volume-plugins # the default is created under /usr
  start kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0
  start kubelet --kubeconfig kubeconfig --config kubelet.yaml --node-ip "$ip"
  start kube-proxy --kubeconfig kubeconfig --proxy-mode "${CLUSTER_PROXY_MODE:-iptables}" \
    --cluster-cidr "10.201.$index.0/24" --oom-score-adj 0 \
    --conntrack-max-per-core 0 # the conntrack table's size is machine-wide
  start coredns -conf Corefile
  wait
}

up() {
  use "${1:-}"
  [[ ${2:-} =~ ^[1-9][0-9]?$ ]] || die "INDEX must be 1-99"
  [[ -d /sys/fs/cgroup/memory ]] || die "cgroup v1 is required"
  [[ ! -e $dir ]] || die "$dir exists; run 'down $name' first"
  hash etcd kube{-apiserver,-controller-manager,-scheduler,-proxy,let,ctl} coredns containerd runc iptables catatonit
  mkdir -p "$dir"/{cni,lib,log}
  chmod 700 "$dir"
  cd "$dir"
  echo "$2" >index
  configure "$2"

  # The subtree goes below the caller's cgroups, so the caller's limits still hold.
  local controller path group
  while IFS=: read -r _ controller path; do
    [[ $controller ]] || continue # keep name=systemd: without it containerd misses OOM kills
    group=/sys/fs/cgroup/${controller#name=}${path%/}/cluster-$name-$$
    mkdir "$group"
    echo "$controller $group" >>cgroups
    if [[ $controller == cpuset ]]; then # a new cpuset is empty and admits no process
      cat "$group/../cpuset.cpus" >"$group/cpuset.cpus"
      cat "$group/../cpuset.mems" >"$group/cpuset.mems"
    fi
  done </proc/self/cgroup

  (
    while read -r _ group; do echo "$BASHPID" >"$group/cgroup.procs"; done <cgroups
    # A clean environment keeps proxy settings away from the daemons.
    exec env -i PATH="$PATH" CLUSTER_TOOL_DIR="$TOOLS" CLUSTER_PROXY_MODE="${CLUSTER_PROXY_MODE:-}" \
      setsid unshare --net --mount --uts --ipc --cgroup --pid --fork --mount-proc \
      catatonit -- bash "$SELF" _boot "$dir" "$2"
  ) </dev/null &>log/boot.log &
  await pgrep -P $! -x catatonit
  pgrep -P $! -x catatonit >pid

  await test -e log/kubelet.log
  ENTRYPOINT='"/bin/catatonit", "-P"' image "$name" pause:local catatonit >/dev/null
  await on_node kubectl wait --for condition=Ready "node/$name" --timeout 5s
  await on_node kubectl get serviceaccount/default configmap/kube-root-ca.crt # pods need both
  echo "$name is ready at 10.200.$2.1"
}

# Only the node addresses are routed: pods reach the other cluster through its NodePorts,
# host ports and API server, as they would across a WAN.
link() {
  local a b
  use "${1:-}" && a=$(node_pid "$1")
  use "${2:-}" && b=$(node_pid "$2")
  nsenter -t "$a" -n ip link add "to-$2" type veth peer name "to-$1" netns "$b"
  route() {
    nsenter -t "$1" -n ip link set "to-$3" up
    nsenter -t "$1" -n ip addr add "10.200.$(<"$STATE/$2/index").1" peer "10.200.$(<"$STATE/$3/index").1" dev "to-$3"
  }
  route "$a" "$1" "$2"
  route "$b" "$2" "$1"
}

# The first program is the entry point.
image() {
  use "${1:-}"
  (($# >= 3)) || die "usage: image NAME TAG BINARY..."
  local tag=$2 work
  shift 2
  work=$(mktemp -d "$dir/image.XXXXXX")
  "${SELF%/*}/image/rootfs.sh" "$work/root" "$@"
  tar -C "$work/root" -cf "$work/layer.tar" .
  cat >"$work/config.json" <<END
{"os": "linux", "architecture": "$(dpkg --print-architecture)",
 "config": {"User": "65532:65532", "Env": ["PATH=/bin"], "Entrypoint": [${ENTRYPOINT:-\"/bin/${1##*/}\"}]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$work/layer.tar" | cut -c-64)"]}}
END
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$tag\"], \"Layers\": [\"layer.tar\"]}]" >"$work/manifest.json"
  tar -C "$work" -c manifest.json config.json layer.tar |
    on_node ctr -n k8s.io images import - # the kubelet sees only the k8s.io namespace
  rm -r "$work"
}

down() {
  use "${1:-}"
  [[ -e $dir/index ]] || return 0
  local pid group
  # Ending init ends every process of the PID namespace; mounts, links and rules go with them.
  if pid=$(node_pid "$name" 2>/dev/null); then kill -KILL "$pid"; fi
  if [[ -e $dir/cgroups ]]; then
    while read -r _ group; do
      [[ ! -d $group ]] || await find "$group" -depth -type d -delete
    done <"$dir/cgroups"
  fi
  rm -rf --one-file-system "$dir"
}

case ${1:-} in
  up | link | image | down) "$@" ;;
  exec) use "${2:-}"; [[ ${3:-} == -- ]] || die "usage: exec NAME -- CMD..."; on_node "${@:4}" ;;
  _boot) (($$ == 2)) || die "_boot is internal"; boot "${@:2}" ;; # 2: first child in a new PID namespace
  *) sed -n '2,/^set/s/^# \?//p' "$SELF"; exit 2 ;;
esac
