#!/bin/bash
$directives

export SWARM_FLOWS_JOB=$$SLURM_JOB_ID
cd $folder || exit
$prologue
exec $command
