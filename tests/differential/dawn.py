"""Dawn in a child process, where a crash of its own or of the driver is one more result to report."""

import pickle
import subprocess
import sys
from pathlib import Path


class Dawn:
    """`submit` returns at once, so that Dawn works beside the caller; `result` waits for the answer."""

    def __init__(self, server="tests.differential.dawn"):
        self.server = server  # The module that the child runs.
        self.process = None

    def submit(self, source, buffers=None):
        """With buffers, runs one workgroup and answers with the last of them. Without, only checks."""
        if self.process is None:
            command, root = [sys.executable, "-m", self.server], Path(__file__).parents[2]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, cwd=root)
        pickle.dump((source, buffers), self.process.stdin)
        self.process.stdin.flush()

    def result(self):
        try:
            error, output = pickle.load(self.process.stdout)
        except EOFError:
            self.close()
            error = "Dawn's process died"
        if error:
            raise RuntimeError(error)
        return output

    def close(self):
        if self.process is not None:
            self.process.communicate()
            self.process = None


def _run(wgpu, device, source, buffers):
    module = device.create_shader_module(code=source)
    if buffers is None:
        return None
    pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
    usage = wgpu.BufferUsage.UNIFORM | wgpu.BufferUsage.STORAGE | wgpu.BufferUsage.COPY_SRC
    made = [device.create_buffer_with_data(data=data, usage=usage) for data in buffers]
    entries = [{"binding": index, "resource": {"buffer": buffer}} for index, buffer in enumerate(made)]
    encoder = device.create_command_encoder()
    compute = encoder.begin_compute_pass()
    compute.set_pipeline(pipeline)
    compute.set_bind_group(
        0, device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    )
    compute.dispatch_workgroups(1)
    compute.end()
    device.queue.submit([encoder.finish()])
    return bytes(device.queue.read_buffer(made[-1]))


def _serve():
    import wgpudawn as wgpu

    device = wgpu.gpu.request_adapter_sync().request_device_sync()
    while sys.stdin.buffer.peek(1):
        job = pickle.load(sys.stdin.buffer)
        try:
            answer = None, _run(wgpu, device, *job)
        except wgpu.GPUError as error:
            answer = str(error), None
        pickle.dump(answer, sys.stdout.buffer)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve()
