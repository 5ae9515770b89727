#!/bin/bash
# Check --slurm against a real one-node Slurm, in a network namespace that has only loopback.
#
# apt-get install slurmctld slurmd slurm-client iproute2
# sudo env PATH="$PATH" tools/check_slurm.sh OUT
set -euo pipefail

if [ $$ != 1 ]; then
    # The daemons authenticate nobody. They cannot be reached, and they end with this script.
    exec unshare --net --pid --fork --kill-child --mount-proc "$0" "$@"
fi
export PYTHONPATH=$(realpath "$(dirname "$0")/..")
mkdir "$1"
cd "$1"
mkdir state spool
ip link set lo up
# getaddrinfo returns no IPv4 address while 127.0.0.1 is the only one.
ip address add 127.0.0.2/8 dev lo

export SLURM_CONF=$PWD/slurm.conf
node=$(hostname --short)
cat > "$SLURM_CONF" <<CONF
ClusterName=check
SlurmctldHost=$node(127.0.0.1)
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
StateSaveLocation=$PWD/state
SlurmdSpoolDir=$PWD/spool
SlurmctldPidFile=$PWD/slurmctld.pid
SlurmdPidFile=$PWD/slurmd.pid
NodeName=$node NodeAddr=127.0.0.1 CPUs=2
PartitionName=debug Nodes=$node
CONF
slurmctld -D > slurmctld.log 2>&1 &
slurmd -D > slurmd.log 2>&1 &

wait_until() {
    timeout 300 bash -c "until $1; do sleep 0.5; done"
}
wait_until 'sinfo --noheader --format=%T | grep -qx idle'

echo "simulate submits a job for each run."
python -m mstm_tf.simulate absorber --runs 2 --cells 50 --out runs --slurm debug --sbatch time=10
test "$(ls runs/*.hdf5 | wc -l)" = 2

echo "An unknown partition is an error of one line."
status=0
python -m mstm_tf.simulate absorber --runs 1 --out rejected --slurm none 2> error.txt || status=$?
cat error.txt
test "$status $(wc -l < error.txt)" = "2 1"

echo "A killed campaign waits for its jobs, and repeats none. A cancelled job is a failed run."
cat > hydrocode.sh <<'SCRIPT'
#!/bin/bash
echo "$1" >> ../../../calls.txt
if [[ $1 == run_003* ]]; then scancel "$SLURM_JOB_ID"; sleep 60; fi
exec python -m mstm_tf.simulate absorber --cells 50 --out . --design "${@:2}"
SCRIPT
chmod +x hydrocode.sh
campaign=(python -m mstm_tf.campaign absorber --minimize impulse --runs 3 --batch 2 --out campaign
    --coarse-runs 0 --train-minutes 0 --slurm debug --command './hydrocode.sh {name} {parameters}')
"${campaign[@]}" &
wait_until 'test -s calls.txt'
kill -KILL $!
"${campaign[@]}"
test "$(wc -l < calls.txt)" = 3
test "$(grep -c failed: campaign/designs.csv)" = 1
echo "All checks passed."
