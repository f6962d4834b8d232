"""Descriptions of devices that are not here, to plan for. What is planned also runs on the real one."""

from dataclasses import replace


def described_as(info, limits=(), **facts):
    return replace(info, limits={**info.limits, **dict(limits)}, **facts)


def as_gpu(info, vendor="nvidia", **facts):
    return described_as(info, **{"kind": "discrete", "vendor": vendor, "compute_units": 40, **facts})


def as_cpu(info, **facts):
    return described_as(info, kind="cpu", compute_units=2, **facts)
