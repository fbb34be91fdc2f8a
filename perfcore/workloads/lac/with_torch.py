"""The agent in torch.

TorchScript reads the type annotations, so this module must not postpone their evaluation.
"""

import math
from typing import Any, List, Tuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from perfcore.workloads.lac.agent import Agent, Rates
from perfcore.workloads.lac.inputs import Weights
from perfcore.workloads.task import Array
from perfcore.workloads.torch_adam import TrainedParameters
from perfcore.workloads.torch_versions import DEVICE, compiled, saved_and_loaded, tensor


def policy(w: List[Tensor], s: Tensor, e: Tensor) -> Tuple[Tensor, Tensor]:
    """Return an action sampled from the policy, before its tanh, and the log standard deviation.

    `w` holds the actor's weights, `s` the states, and `e` standard normal noise.
    """
    h = torch.relu(torch.addmm(w[3], torch.relu(torch.addmm(w[1], s, w[0])), w[2]))
    g = torch.clamp(torch.addmm(w[7], h, w[6]), -20.0, 2.0)
    return torch.addmm(w[5], h, w[4]) + torch.exp(g) * e, g


def lyapunov(w: List[Tensor], s: Tensor, a: Tensor) -> Tensor:
    # This avoids `+ a @ w[1]`, which TorchScript in torch 1.10 to 2.0 optimizes into a shape mismatch.
    first = torch.addmm(torch.addmm(w[2], s, w[0]), a, w[1])
    h = torch.relu(torch.addmm(w[4], torch.relu(first), w[3]))
    return (h * h).sum(1)


class Action(torch.nn.Module):  # type: ignore[misc]
    def forward(self, actor: List[Tensor], s: Tensor, e: Tensor) -> Tensor:
        return torch.tanh(policy(actor, s, e)[0])


class Results(torch.nn.Module):  # type: ignore[misc]
    """A torch module that returns the agent's four losses and its two Lagrange multipliers.

    Each loss has a gradient only for the parameters that it trains, so one backward pass through
    the sum of the losses gives every gradient.
    """

    def forward(
        self,
        actor: List[Tensor],
        critic: List[Tensor],
        target_actor: List[Tensor],
        target_critic: List[Tensor],
        x: Tensor,
        y: Tensor,
        batch: List[Tensor],
    ) -> Tensor:
        s, a, c, d, after, e1, e2, e3 = batch
        lam, alpha = torch.clamp(torch.exp(x.detach()), max=1.0), torch.exp(y.detach())
        value = lyapunov(critic, s, a)
        next_value = lyapunov([w.detach() for w in critic], after, torch.tanh(policy(actor, after, e2)[0]))
        target_value = lyapunov(target_critic, after, torch.tanh(policy(target_actor, after, e3)[0]))
        delta = (next_value - value.detach() + 0.2 * c).mean()
        z, g = policy(actor, s, e1)
        log_slope = 2.0 * (math.log(2.0) - z - softplus(-2.0 * z))
        H = -(-e1 * e1 / 2.0 - math.log(2.0 * math.pi) / 2.0 - g - log_slope).sum(1).mean()
        critic_loss = ((value - c - 0.9 * (1.0 - d) * target_value) ** 2).mean()
        actor_loss = lam * delta - alpha * H
        return torch.stack([critic_loss, actor_loss, -x * delta.detach(), y * (H.detach() + 3.0), lam, alpha])


class TorchEagerAgent(Agent):
    def __init__(self, weights: Weights) -> None:
        self.critic, self.actor = TrainedParameters(weights.critic), TrainedParameters(weights.actor)
        self.x, self.y = (TrainedParameters([value]) for value in weights.multipliers)
        self.groups = [self.critic, self.actor, self.x, self.y]
        self.target_critic, self.target_actor = (
            list(map(tensor, net)) for net in (weights.critic, weights.actor)
        )
        self.action, self.results = self.prepare(Action()), self.prepare(Results())

    def prepare(self, module: Any) -> Any:
        return module

    def act(self, s: Array, e: Array) -> Array:
        rows = (torch.from_numpy(row[None].astype(np.float32)).to(DEVICE) for row in (s, e))
        with torch.no_grad():
            return self.action(self.actor.parameters, *rows).cpu().numpy()[0]

    def update(self, batch: Any, rates: Rates) -> Array:
        networks = self.actor.parameters, self.critic.parameters, self.target_actor, self.target_critic
        tensors = [torch.from_numpy(part).to(DEVICE) for part in batch]
        results = self.results(*networks, *self.x.parameters, *self.y.parameters, tensors)
        parameters = [parameter for group in self.groups for parameter in group.parameters]
        gradients = iter(torch.autograd.grad(results[:4].sum(), parameters))
        for group, rate in zip(self.groups, [rates[0], rates[1], rates[2], rates[1]]):
            group.apply([next(gradients) for _ in group.parameters], rate)
        with torch.no_grad():
            for target, weight in zip([*self.target_critic, *self.target_actor], parameters):
                target.lerp_(weight, 0.005)
        # On a GPU this copy is queued after the optimizer's work, so it also waits for that work.
        return results.detach().cpu().numpy()

    def restore(self) -> None:
        for group in self.groups:
            group.restore()
        for target, value in zip(
            [*self.target_critic, *self.target_actor], [*self.critic.initial, *self.actor.initial]
        ):
            target.copy_(value)

    def networks(self) -> List[List[Array]]:
        networks = self.actor.parameters, self.critic.parameters, self.target_actor, self.target_critic
        return [[weight.detach().cpu().numpy() for weight in network] for network in networks]


class TorchScriptedAgent(TorchEagerAgent):
    def prepare(self, module: Any) -> Any:
        return saved_and_loaded(module)


class TorchCompiledAgent(TorchEagerAgent):
    def prepare(self, module: Any) -> Any:
        return compiled(module)
