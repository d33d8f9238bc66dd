#!/usr/bin/env bash
# Usage, as root: one_node_slurm.sh DIRECTORY COMMAND...
# Runs COMMAND against a real one-node SLURM that keeps its files in DIRECTORY. SLURM's daemons listen
# on every interface, so all of it lives in a network namespace that has only loopback. A process
# namespace ends the daemons, and any job, together with COMMAND.
set -euo pipefail
if [ $$ != 1 ]; then
  exec unshare --net --pid --fork --kill-child --mount-proc bash "$0" "$@"
fi
state_directory=$1
shift
ip link set lo up
ip address add 127.0.0.2/8 dev lo # with only 127.0.0.1, address resolution fails
mkdir -p "$state_directory"/{state,spool,bin}
host=$(hostname -s)
export SLURM_CONF=$state_directory/slurm.conf

cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$state_directory/munge.socket
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
JobCompType=jobcomp/filetxt
JobCompLoc=$state_directory/jobs.txt
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
MinJobAge=3600
SlurmdParameters=config_overrides
StateSaveLocation=$state_directory/state
SlurmdSpoolDir=$state_directory/spool
SlurmctldPidFile=$state_directory/slurmctld.pid
SlurmdPidFile=$state_directory/slurmd.pid
NodeName=$host NodeAddr=127.0.0.1 CPUs=$(nproc) RealMemory=64000
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
PartitionName=other Nodes=ALL MaxTime=INFINITE State=UP
CONF

# Snakemake's job-step plugin drops SLURM_CONF.
printf '#!/bin/sh\nSLURM_CONF=%q exec %q "$@"\n' "$SLURM_CONF" "$(command -v srun)" >"$state_directory/bin/srun"
chmod +x "$state_directory/bin/srun"
export PATH=$state_directory/bin:$PATH

(umask 077 && head -c 128 /dev/urandom >"$state_directory/munge.key")
munged --force --socket="$state_directory/munge.socket" --key-file="$state_directory/munge.key" \
  --pid-file="$state_directory/munge.pid" --log-file="$state_directory/munge.log" --seed-file="$state_directory/munge.seed"
slurmctld -D >"$state_directory/slurmctld.log" 2>&1 &
slurmd -D >"$state_directory/slurmd.log" 2>&1 &
for _ in $(seq 100); do
  [ "$(sinfo --noheader --partition=main --format=%T 2>/dev/null)" = idle ] && break
  sleep 0.3
done
"$@"
