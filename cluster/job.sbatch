#!/bin/bash
$directives

cd $folder || exit
$prologue
exec $command
