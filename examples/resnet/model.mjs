// ResNet-18, line for line as check/reference.py has it in PyTorch. Field names are the keys of the published weights.

import { nn } from "gradlens";

class BasicBlock extends nn.Module {
  constructor(inputs, outputs, stride) {
    super();
    this.conv1 = new nn.Conv2d(inputs, outputs, 3, { stride, padding: 1, bias: false });
    this.bn1 = new nn.BatchNorm2d(outputs);
    this.conv2 = new nn.Conv2d(outputs, outputs, 3, { padding: 1, bias: false });
    this.bn2 = new nn.BatchNorm2d(outputs);
    this.downsample = new nn.Identity();
    if (stride !== 1) {
      const conv = new nn.Conv2d(inputs, outputs, 1, { stride, bias: false });
      this.downsample = new nn.Sequential(conv, new nn.BatchNorm2d(outputs));
    }
  }

  forward(x) {
    let y = this.bn1.forward(this.conv1.forward(x)).relu();
    y = this.bn2.forward(this.conv2.forward(y));
    return y.add(this.downsample.forward(x)).relu();
  }
}

function layer(inputs, outputs, stride) {
  return new nn.Sequential(new BasicBlock(inputs, outputs, stride), new BasicBlock(outputs, outputs, 1));
}

export class ResNet18 extends nn.Module {
  constructor(classes = 1000) {
    super();
    this.conv1 = new nn.Conv2d(3, 64, 7, { stride: 2, padding: 3, bias: false });
    this.bn1 = new nn.BatchNorm2d(64);
    this.maxpool = new nn.MaxPool2d(3, { stride: 2, padding: 1 });
    this.layer1 = layer(64, 64, 1);
    this.layer2 = layer(64, 128, 2);
    this.layer3 = layer(128, 256, 2);
    this.layer4 = layer(256, 512, 2);
    this.fc = new nn.Linear(512, classes);
  }

  forward(x) {
    x = this.maxpool.forward(this.bn1.forward(this.conv1.forward(x)).relu());
    x = this.layer4.forward(this.layer3.forward(this.layer2.forward(this.layer1.forward(x))));
    return this.fc.forward(x.mean([2, 3]));
  }
}
