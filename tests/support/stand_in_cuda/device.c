/* Enough of CUDA for ONNX Runtime to open a session: its memory is the host's, and no kernel runs.
   Every other function is generated, and only reports success.

   Variables set the card up. STAND_IN_DRIVER is its CUDA version, and STAND_IN_FREE its free
   megabytes. Allocations fail while the file STAND_IN_FULL exists. The first process to find the
   file STAND_IN_FAULT removes it, and from then on gets the error whose number it held.
   STAND_IN_LAUNCH is the error of every kernel launch, which leaves the context alive. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static long setting(const char *name, long otherwise) {
    return getenv(name) ? atol(getenv(name)) : otherwise;
}

static int sticky_error(void) {
    static int error;
    const char *path = getenv("STAND_IN_FAULT");
    FILE *file = path && !error ? fopen(path, "r") : NULL;
    if (file) {
        if (!unlink(path)) fscanf(file, "%d", &error);
        fclose(file);
    }
    return error;
}

int cudaGetLastError(void) { return sticky_error() ?: setting("STAND_IN_LAUNCH", 0); }
int cudaDeviceSynchronize(void) { return sticky_error(); }
int cudaStreamSynchronize(void *stream) { return sticky_error(); }
int cudaDriverGetVersion(int *version) { *version = setting("STAND_IN_DRIVER", 13000); return 0; }
int cudaMalloc(void **memory, size_t size) {
    if (getenv("STAND_IN_FULL") && !access(getenv("STAND_IN_FULL"), F_OK)) return 2;
    return !(*memory = calloc(1, size + 1));
}
int cudaMallocHost(void **memory, size_t size) { return !(*memory = calloc(1, size + 1)); }
int cudaFree(void *memory) { free(memory); return 0; }
int cudaFreeHost(void *memory) { return cudaFree(memory); }
int cudaMemcpy(void *to, const void *from, size_t size) { memmove(to, from, size); return 0; }
int cudaMemcpyAsync(void *to, const void *from, size_t size) { return cudaMemcpy(to, from, size); }
int cudaGetDevice(int *device) { *device = 0; return 0; }
int cudaGetDeviceCount(int *count) { *count = 1; return 0; }
int cudaMemGetInfo(size_t *unused, size_t *total) {
    *unused = *total = setting("STAND_IN_FREE", 16384) << 20;
    return 0;
}
int cudnnCreate(void **handle) { return cudaMallocHost(handle, 1); }
int cudnnGetRNNWeightSpaceSize(void *handle, void *rnn, size_t *size) { *size = 1 << 20; return 0; }
int cudnnGetRNNWeightParams(void *handle, void *rnn, int layer, size_t size, void *space, int gate,
                            void *matrix, void **weights, void *vector, void **biases) {
    *weights = *biases = space;
    return 0;
}
int cudnnDropoutGetStatesSize(void *handle, size_t *size) { *size = 256; return 0; }
int cudnnGetTensorNdDescriptor(void *tensor, int most, int *type, int *rank, int *sizes, int *strides) {
    *rank = 3;
    for (int axis = 0; axis < 3; axis++) sizes[axis] = strides[axis] = 1;
    return 0;
}
size_t cudnnGetVersion(void) { return 91500; }
const char *cudaGetErrorString(int error) { return "stand-in"; }
const char *cudaGetErrorName(int error) {
    return error == 209 ? "cudaErrorNoKernelImageForDevice" : "cudaErrorStandIn";
}

/* The limits and the compute capability all read as 8, which is a supported one. */
int cudaGetDeviceProperties(int *properties) {
    for (int field = 0; field < 200; field++) properties[field] = 8;
    return 0;
}
