"""The ways in which users copy a graph or a model."""

import copy
import io
import pickle

import torch

import fastgcn_ext as fg


def through_pickle(original):
    return pickle.loads(pickle.dumps(original))


def through_torch_save(original):
    buffer = io.BytesIO()
    torch.save(original, buffer)
    return torch.load(io.BytesIO(buffer.getvalue()), weights_only=isinstance(original, fg.Graph))


CLONES = [copy.deepcopy, through_pickle, through_torch_save]
