function L = log_likelihood(y, r, s, l)
% The filter in the language that Octave and Matlab share, in their default double precision.
rate = sqrt(5) / l;
kappa = 5 * s / (3 * l^2);
A = expm([0 1 0; 0 0 1; -rate^3, -3 * rate^2, -3 * rate]);
prior = [s, 0, -kappa; 0, kappa, 0; -kappa, 0, 25 * s / l^4];
H = [1 0 0];
m = zeros(3, 1);
P = prior;
L = 0;
for t = 1:numel(y)
    m = A * m;
    P = A * (P - prior) * A' + prior;
    S = r + H * P * H';
    v = y(t) - H * m;
    L = L - (v^2 / S + log(2 * pi * S)) / 2;
    K = P * H' / S;
    m = m + K * v;
    P = P - K * S * K';
end
end
