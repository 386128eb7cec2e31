#!/bin/bash
#SBATCH --nodes=1 --ntasks=1 --cpus-per-task=2 --gres=gpu:1
#SBATCH --time=24:00:00 --signal=B:USR1@120
#SBATCH --requeue --open-mode=append
#
# Runs one mdgpu command through as many Slurm allocations as it takes:
#
#     sbatch long-run.sh mdgpu -i prod.in -p sys.parm7 -c sys.rst7 -o prod.out -r prod.ncrst -x prod.nc
#     sbatch --ntasks=4 --gres=gpu:4 long-run.sh srun --mpi=pmix mdgpu.mpi -i prod.in ...
#     sbatch --ntasks=4 --gres=gpu:4 long-run.sh mpirun --bind-to none mdgpu.mpi -i prod.in ...
#
# A command that names no launcher gets srun. Two minutes before the time limit Slurm sends SIGUSR1 to this
# script, which passes it on. mdgpu stops with a checkpoint, and the job goes back into the queue.

: "${1:?give the mdgpu command}"
case ${1##*/} in
  srun | mpirun* | mpiexec*) ;;
  *) set -- srun "$@" ;;
esac
export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1} # Slurm 22.05's srun does not inherit it.

# The shell runs a trap only between commands, or in `wait`, which then returns early.
signalled=0
"$@" --resume &
launcher=$!
trap 'signalled=1; kill -USR1 "$launcher"' USR1
while
  wait "$launcher"
  status=$?
  kill -0 "$launcher" 2>/dev/null
do :; done
trap : USR1
((status == 0 || status == 75 || signalled)) || exit "$status"

# Not every launcher hands on status 75, so the run itself is asked. An ensemble answers for each replica.
answer=$("$@" --resume --check) || exit
if [[ $answer == *"The job would "* ]]; then
  scontrol requeue "$SLURM_JOB_ID" && exit 75
else
  [[ $answer == *"The run is complete"* ]]
fi
