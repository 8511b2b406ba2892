/* TinyMPC's solver, with the data that its generator would write. The state
 * and the command count from their values at the setpoint. */
#include "admm.cpp"

static TinySolver solver;
static int states;

static tinyMatrix matrix(int rows, int columns, const float *&values) {
    values += rows * columns;
    return Map<const tinyMatrix>(values - rows * columns, rows, columns);
}

/* `given` holds how many states, steps ahead and iterations there are, then rho, Q, A, B and the four cached matrices. */
extern "C" void start(const float *given) {
    states = (int)*given++;
    const int horizon = (int)*given++, iterations = (int)*given++;
    TinyWorkspace &w = *(solver.work = new TinyWorkspace());
    TinyCache &cache = *(solver.cache = new TinyCache());
    solver.solution = new TinySolution();
    solver.settings = new TinySettings{1e-3F, 1e-3F, iterations, 1, 0, 1};
    w.nx = states, w.nu = 1, w.N = horizon;
    cache.rho = *given++;
    w.Q = matrix(states, 1, given), w.R = tinyVector::Ones(1);
    w.Adyn = matrix(states, states, given), w.Bdyn = matrix(states, 1, given);
    cache.Kinf = matrix(1, states, given), cache.Pinf = matrix(states, states, given);
    cache.Quu_inv = matrix(1, 1, given), cache.AmBKt = matrix(states, states, given);
    w.x = w.q = w.p = w.v = w.vnew = w.g = w.Xref = tinyMatrix::Zero(states, horizon);
    w.u = w.r = w.d = w.z = w.znew = w.y = w.Uref = tinyMatrix::Zero(1, horizon - 1);
    w.u_min = w.u_max = w.u;
}

/* `io` holds the lowest and highest command, then the state. The command replaces the first. */
extern "C" void step(float *io) {
    solver.work->u_min.setConstant(io[0]);
    solver.work->u_max.setConstant(io[1]);
    solver.work->x.col(0) = Map<tinyVector>(&io[2], states);
    solve(&solver);
    io[0] = solver.solution->u(0, 0);
}

#ifdef __arm__ /* what a C++ library and a board would supply */
void *operator new(size_t size) {
    return malloc(size);
}

extern "C" void *_sbrk(int size) {
    static char heap[1 << 16], *end = heap;
    return (end += size) - size;
}
#endif
