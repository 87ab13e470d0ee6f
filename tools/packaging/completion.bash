# shellcheck shell=bash
eval "$(waybill completion bash)"
