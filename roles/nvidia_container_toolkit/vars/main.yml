---
__nvidia_container_toolkit_work: "{{ __gpu_plan_fleet.hosts[inventory_hostname].work.toolkit }}"

# Only the one source is read, so that some other repository's trouble is not ours.
__nvidia_container_toolkit_refresh: >-
  apt-get update --error-on=any -o APT::Get::List-Cleanup=0 -o Dir::Etc::SourceParts=- -o Dir::Etc::SourceList=
