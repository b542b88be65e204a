// One step of a sweep, as _register.py describes it.
//
// The number of threads is a multiple of the lanes, so each thread keeps to one lane. The blocks of
// one projector share no path, so no thread waits for another.

#define BOTH 1
#define ADD 2
#define WEIGH 3

// state += (re + i im) (u, v) on the entries a and b. A block of one path has no b.
__device__ void add(double* state, long long size, long long a, long long b, double u, double v,
                    double re, double im) {
    state[a] += u * re, state[size + a] += u * im;
    if (b != a) state[b] += v * re, state[size + b] += v * im;
}

// parts is (ket or bra, real or imaginary, size), and factors (steps, 2, lanes).
extern "C" __global__ void project(
    double* parts, const long long* firsts, const long long* groups, const double* vectors,
    const long long* starts, const double* factors, double* sums,
    long long kind, long long site, long long step, long long size, long long lanes, long long threads
) {
    long long thread = (long long)blockIdx.x * blockDim.x + threadIdx.x;
    if (thread >= threads) return;
    double *x = parts, *y = parts + 2 * size, sum = 0;
    double gr = factors[2 * step * lanes + thread % lanes];
    double gi = factors[(2 * step + 1) * lanes + thread % lanes];
    for (long long number = firsts[site]; number < firsts[site + 1]; number++) {
        const long long* group = groups + 4 * number;
        long long length = group[2] * lanes, count = (group[1] - group[0]) * length;
        double u = vectors[2 * number], v = vectors[2 * number + 1];
        for (long long n = thread; n < count; n += threads) {
            long long a = starts[group[0] + n / length] * lanes + n % length;
            long long b = a + group[3] * length;
            double r = u * x[a] + v * x[b], s = u * x[size + a] + v * x[size + b];
            if (kind == ADD || kind == WEIGH) {
                if (kind == ADD) add(y, size, a, b, u, v, gr * r, gr * s);
                sum += r * r + s * s;
                continue;
            }
            if (kind == BOTH) {
                double p = u * y[a] + v * y[b], q = u * y[size + a] + v * y[size + b];
                sum += p * s - q * r;
                add(y, size, a, b, u, v, gr * p - gi * q, gr * q + gi * p);
            }
            add(x, size, a, b, u, v, gr * r - gi * s, gr * s + gi * r);
        }
    }
    sums[thread] = sum;
}
