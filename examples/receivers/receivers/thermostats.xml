<?xml version="1.0" encoding="UTF-8"?>
<eventReceiver name="thermostats" xmlns="http://wso2.org/carbon/eventreceiver">
  <from eventAdapterType="mqtt">
    <property name="url">tcp://127.0.0.1:1883</property>
    <property name="topic">thermostats/+/reading</property>
  </from>
  <mapping type="text" customMapping="enable">
    <property>
      <from regex="^#(\d+) (.+): (\S+) C"/>
      <to name="meta_serial" type="long"/>
      <to name="room" type="string"/>
      <to name="celsius" type="double"/>
    </property>
    <property>
      <from regex="battery=(\w+)"/>
      <to name="onBattery" type="bool" default="false"/>
    </property>
  </mapping>
  <to streamName="sensor.reading" version="1.0.0"/>
</eventReceiver>
